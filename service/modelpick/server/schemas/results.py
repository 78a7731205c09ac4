"""Compute's frozen results are the response bodies: their field docstrings describe them, and pydantic encodes them."""

from dataclasses import is_dataclass
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, with_config

RESULT_CONFIG = ConfigDict(use_attribute_docstrings=True, ser_json_inf_nan="constants")
_RESULT_TYPES: dict[str, type] = {}


def describe_result(hint: Any) -> None:
    if isinstance(hint, type) and is_dataclass(hint):
        for ancestor in filter(is_dataclass, hint.__mro__):
            with_config(RESULT_CONFIG)(ancestor)
        _RESULT_TYPES[hint.__name__] = hint
        inner = tuple(get_type_hints(hint).values())
    else:
        inner = get_args(hint)
    for part in inner:
        describe_result(part)


def inherited_descriptions(name: str) -> dict[str, str]:
    """pydantic reads a dataclass's own field docstrings only."""
    ancestors = filter(is_dataclass, _RESULT_TYPES.get(name, object).__mro__[1:])
    fields = [field for base in ancestors for field in TypeAdapter(base).json_schema()["properties"].items()]
    return {field: schema["description"] for field, schema in fields if "description" in schema}
