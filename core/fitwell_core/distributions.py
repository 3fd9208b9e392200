"""Student's t for a batch, where `dof` is (B,) and may be infinite."""

from collections.abc import Callable

import numpy as np
from scipy import special

from fitwell_core.arrays import Floats


def by_dof(function: Callable[[Floats], Floats], dof: Floats) -> Floats:
    """Apply a slow function once to each distinct number of degrees of freedom."""
    if len(dof) == 1:
        return function(dof)
    distinct, places = np.unique(dof, return_inverse=True)
    return function(distinct)[places]


def critical_t(dof: Floats, chance: Floats | float) -> Floats:
    """The |t| that is exceeded with this chance. NaN without a degree of freedom."""
    return -special.stdtrit(dof, chance / 2)


def interval_factor(dof: Floats, confidence: float) -> Floats:
    return by_dof(lambda distinct: critical_t(distinct, 1 - confidence), dof)


def two_sided_p(dof: Floats, t: Floats) -> Floats:
    return 2 * special.stdtr(dof[:, None], -np.abs(t))
