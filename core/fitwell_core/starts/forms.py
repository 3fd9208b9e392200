"""Of the parameters that give one and the same curve, those that a reader expects."""

import numpy as np

from fitwell_core.arrays import Floats
from fitwell_core.formula.model import Formula
from fitwell_core.rows import Rows
from fitwell_core.starts.anatomy import anatomy_of
from fitwell_core.starts.projection import fit_linear


def plainest(rows: Rows, model: Formula, theta: Floats) -> Floats:
    """Make widths, slopes and frequencies positive, then amplitudes, and bring phases within ±π.

    No symmetry is assumed: a change is tried, and kept where the SSE stays the same.
    """
    anatomy = anatomy_of(model.compiled)
    nonlinear, phases = anatomy.nonlinear, anatomy.phases
    weight = np.ones(model.width)
    weight[nonlinear] = np.where(phases, 0, model.width)

    def attempt(members: Floats, changed: Floats) -> None:
        if not len(members):
            return
        some, changed = rows.take(members), np.where(phases, (changed + np.pi) % (2 * np.pi) - np.pi, changed)
        other, other_sse, _ = fit_linear(some, model, changed)
        is_same = other_sse <= fit_linear(some, model, theta[members][:, nonlinear])[1] * (1 + 1e-6)
        is_allowed = ((model.lower <= other) & (other <= model.upper)).all(1)
        is_kept = is_same & is_allowed & ((other < 0) @ weight <= (theta[members] < 0) @ weight)
        theta[members[is_kept]] = other[is_kept]

    everyone = np.arange(len(theta))
    for index, alone in zip(nonlinear, np.eye(len(nonlinear), dtype=bool), strict=True):
        if not phases[alone][0]:
            members = np.flatnonzero(theta[:, index] < 0)
            attempt(members, theta[members][:, nonlinear] * np.where(alone, -1, 1))
    for alone in np.eye(len(nonlinear))[phases]:
        attempt(everyone, theta[:, nonlinear])
        attempt(everyone, theta[:, nonlinear] + np.pi * alone)
    return theta
