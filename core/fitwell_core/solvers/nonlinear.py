"""Fitting a formula by iteration: from the caller's starts or from a search, to a minimum and a verdict on it."""

from typing import NamedTuple

import numpy as np

from fitwell_core import linalg
from fitwell_core.arrays import Flags, Floats
from fitwell_core.formula.model import Formula
from fitwell_core.rows import ArrayRows, Rows
from fitwell_core.solvers.descent import NEAR, descend
from fitwell_core.solvers.levenberg_marquardt import Descent, Effort, Path, Stop, minimise, pick, put
from fitwell_core.solvers.solution import History, Outcome, Solution, SolverOptions, thinned_iterations
from fitwell_core.solvers.surface import FormulaSurface, rounding
from fitwell_core.starts.search import search
from fitwell_core.summary import Summary

SEARCH_ROWS = 1024
MOST_STEPS = 2000


def solve(
    rows: Rows, model: Formula, summary: Summary, options: SolverOptions, start: Floats | None = None
) -> Solution:
    count = len(rows.counts)
    surface = FormulaSurface(rows, model, rounding(summary))
    path: Path | None = [] if count == 1 and options.history_points else None
    effort = Effort(MOST_STEPS)
    replaced = np.zeros(count, bool)
    if start is not None:
        descent = descend(surface, start, effort, path)
    elif np.isnan(model.start).any():
        descent = descend(surface, _searched(surface, model.start), effort._replace(damping=NEAR), path)
    else:
        descent = descend(surface, np.tile(model.start, (count, 1)), effort, path)
        poor = np.flatnonzero((descent.stop != Stop.STATIONARY) | (descent.sse > 0.9 * summary.variation))
        if len(poor):
            some, other_path = surface.take(poor), None if path is None else []
            other = descend(some, _searched(some, model.start * np.nan), effort._replace(damping=NEAR), other_path)
            better = np.flatnonzero(other.sse < descent.sse[poor] * (1 - 1e-6))
            put(descent, poor[better], pick(other, better))
            replaced[poor[better]] = True
            path = other_path if len(better) else path
    outcome = np.array([Outcome.CONVERGED, Outcome.DRIFTING, Outcome.NO_FIT, Outcome.NOT_EVALUABLE])[descent.stop]
    history = None
    if path:
        kept = thinned_iterations(len(path) - 1, options.history_points)
        thetas, sses = zip(*path, strict=True)
        history = History(kept, np.array(sses)[kept], model.coefficients(np.array(thetas)[kept]))
    reason = Stop(descent.stop[0]).name
    return Solution(descent.theta, descent.triangle, outcome, descent.steps, reason, history, replaced)


def _searched(surface: FormulaSurface, given: Floats) -> Floats:
    counts = surface.rows.counts
    sample = ArrayRows(surface.rows.sample(SEARCH_ROWS), np.minimum(counts, SEARCH_ROWS))
    return search(sample, surface.model, counts / sample.counts, given)
