"""The base and field types of options. An option is declared once, beside the code that reads it."""

from itertools import islice
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | float | int) else value


# JSON does not tell 10 from 10.0, and R writes a vector of one as a scalar.
WHOLE = BeforeValidator(_whole)
ONE_OR_MORE = BeforeValidator(_listed)

Name = Annotated[str, Field(max_length=1000)]
Names = Annotated[list[Name], Field(fail_fast=True), ONE_OR_MORE]
Count = Annotated[int, Field(ge=0, le=10**12), WHOLE]
PositiveCount = Annotated[int, Field(ge=1, le=10**12), WHOLE]
Probability = Annotated[float, Field(gt=0, lt=1)]
Level = Annotated[float, Field(ge=1e-12, le=0.5)]


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        # No schema has 50 fields, so that many are enough to be refused by name.
        return {
            name: value
            for name, value in islice(fields.items(), 50)
            if value is not None or name not in cls.model_fields
        }


class Seeded(Schema):
    seed: Annotated[int, Field(ge=0, lt=2**63), WHOLE] = 0
    """For any simulation. The same request always gives the same answer."""
