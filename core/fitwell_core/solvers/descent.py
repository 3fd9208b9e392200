"""From a start to the minimum below it, however long and curved the valley."""

import numpy as np

from fitwell_core.arrays import Floats
from fitwell_core.solvers.levenberg_marquardt import Descent, Effort, Path, Stop, minimise, pick, put
from fitwell_core.solvers.surface import FormulaSurface
from fitwell_core.starts.anatomy import anatomy_of
from fitwell_core.starts.projection import Projection, fit_linear

DIRECT_STEPS = 25
VALLEY_EFFORT = Effort(steps=400, tolerance=1e-8, idle=1e-9)
NEAR = 1e-12  # the damping for a start that is all but a minimum


def descend(surface: FormulaSurface, theta: Floats, effort: Effort, path: Path | None) -> Descent:
    """Most fits need a few plain steps. The rest crawl along a valley, which variable projection straightens."""
    descent = minimise(surface, theta, effort._replace(steps=DIRECT_STEPS), path)
    slow = np.flatnonzero((descent.stop == Stop.OUT_OF_STEPS) | (descent.stop == Stop.SETTLED))
    if not len(slow):
        return descent
    surface, before = surface.take(slow), pick(descent, slow)
    theta, steps, has_settled = _follow_valley(surface, before, path)
    after = minimise(surface, theta, effort._replace(steps=DIRECT_STEPS, damping=NEAR), resumed := _fresh(path))
    _extend(path, resumed)
    steps += after.steps
    after.stop[(after.stop == Stop.OUT_OF_STEPS) & has_settled] = Stop.SETTLED
    if len(slower := np.flatnonzero(after.stop == Stop.OUT_OF_STEPS)):
        last = minimise(surface.take(slower), after.theta[slower], effort._replace(idle=1e-8), resumed := _fresh(path))
        _extend(path, resumed)
        put(after, slower, last)
        steps[slower] += last.steps
    return put(descent, slow, after._replace(steps=before.steps + steps, reach=np.fmax(before.reach, after.reach)))


def _follow_valley(surface: FormulaSurface, before: Descent, path: Path | None) -> tuple[Floats, Floats, Floats]:
    rows, model, noise = surface
    nonlinear = anatomy_of(model.compiled).nonlinear
    if not len(nonlinear):
        return before.theta, 0 * before.steps, np.zeros(len(noise), bool)
    view, position = Projection.around(rows, model, noise, before.theta[:, nonlinear])
    valley = minimise(view, position, VALLEY_EFFORT, walked := _fresh(path))
    theta, sse, _ = fit_linear(rows, model, view.nonlinear(valley.theta))
    is_lower = (sse < before.sse) & np.isfinite(valley.sse)
    if path is not None and walked and is_lower[0]:
        positions, sses = zip(*walked, strict=True)
        path += zip(fit_linear(rows, model, view.nonlinear(np.array(positions)))[0], sses, strict=True)
    steps = np.where(is_lower, valley.steps + 1, 0)
    return np.where(is_lower[:, None], theta, before.theta), steps, valley.stop <= Stop.SETTLED


def _fresh(path: Path | None) -> Path | None:
    return None if path is None else []


def _extend(path: Path | None, resumed: Path | None) -> None:
    if path is not None and resumed:
        path += resumed[1:]
