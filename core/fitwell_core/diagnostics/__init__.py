"""The trust verdict. A warning is one function of a `Fit`, listed here."""

import numpy as np

from fitwell_core.diagnostics import parameters, scatter
from fitwell_core.diagnostics.finding import Finding
from fitwell_core.diagnostics.sample import Sample
from fitwell_core.result import Fit

CHECKS = (
    parameters.not_converged,
    parameters.start_replaced,
    parameters.rank_deficient,
    parameters.unidentifiable,
    parameters.poorly_determined,
    parameters.at_bound,
    parameters.ill_conditioned_coefficients,
    scatter.no_better_than_constant,
    scatter.lack_of_fit,
    scatter.sigma_mismatch,
    scatter.outliers,
)


@np.errstate(all="ignore")
def diagnose(fit: Fit) -> dict[str, Finding]:
    """By code, the warnings that at least one member gets."""
    sample = Sample(fit)
    findings = ((check.__name__, check(fit, sample)) for check in CHECKS)
    return {code: finding for code, finding in findings if finding and finding.raised.any()}
