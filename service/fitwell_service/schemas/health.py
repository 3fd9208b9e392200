"""The answers of the probes."""

from typing import Literal

from pydantic import BaseModel, Field


class Health(BaseModel):
    """The worker is running."""

    status: Literal["ok"] = Field(description="Always `ok`.")


class Readiness(Health):
    """The worker can fit."""

    database: Literal["ok", "unavailable"] = Field(description="Whether saved fits work. Fitting does not need them.")
