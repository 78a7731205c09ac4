"""Settings, read from MODELPICK_* environment variables."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from modelpick.budget import Budget
from modelpick.server.runtime.machine import usable_cores, usable_memory


def _split_at_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


_MEMORY_SHARE = 0.8  # a container's limit also covers /tmp, sockets and the process that watches the workers
_COMMA_SEPARATED = BeforeValidator(_split_at_commas)


class Limits(BaseModel, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True):
    """What this deployment accepts."""

    max_body_bytes: PositiveInt = 256 * 2**20
    """The size of a request body."""
    max_body_values: PositiveInt = 60_000_000
    """The values in a body, where an array or object counts as five."""
    max_answer_bytes: PositiveInt = 256 * 2**20
    """The size of an answer."""
    max_memory_bytes: PositiveInt = Field(default_factory=lambda: int(_MEMORY_SHARE * usable_memory()))
    """The resident memory of all workers together. Each has an equal share, and no request can have more."""
    max_design_columns: int = Field(default=Budget.max_design_columns, ge=1, le=16_000)
    """The columns of an expanded design."""
    max_design_cells: PositiveInt = Budget.max_design_cells
    """Its rows times its columns; in a ranking, also rows times models."""
    max_models: PositiveInt = Budget.max_models
    """The models in a ranking."""
    max_top: PositiveInt = Budget.max_top
    """`top` and `per_size`."""
    max_points: PositiveInt = Budget.max_points
    """The points of a significance table, of risk curves, or of a weighted chi-square request."""
    default_time_limit_s: PositiveFloat = 30.0
    """The seconds from a request's arrival to its answer, unless it sets `time_limit_s`."""
    max_time_limit_s: PositiveFloat = 300.0
    """The most that `time_limit_s` may be."""


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="MODELPICK_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 1
    cores: PositiveInt = Field(default_factory=usable_cores)
    max_long_jobs_per_core: PositiveInt = 8
    max_requests_in_flight: PositiveInt = 256
    max_bytes_in_flight: PositiveInt = 512 * 2**20
    api_keys: Annotated[list[SecretStr], NoDecode, _COMMA_SEPARATED] = Field(default_factory=list)
    cors_origins: Annotated[list[str], NoDecode, _COMMA_SEPARATED] = Field(default_factory=list)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def cores_per_worker(self) -> int:
        return max(1, self.cores // self.workers)
