"""How to fit, apart from the model."""

from dataclasses import dataclass, field
from typing import Literal

from fitwell_core.solvers.solution import SolverOptions

Loss = Literal["squared", "huber", "cauchy"]


@dataclass(frozen=True)
class FitOptions:
    solver: SolverOptions = field(default_factory=SolverOptions)
    loss: Loss = "squared"
    has_sigma: bool = False  # whether the weights are 1/σ² for known σ, and not merely relative
    confidence: float = 0.95
