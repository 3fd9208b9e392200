"""From a start to the minimum below it, however long and curved the valley."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitwell_core.arrays import Floats, Integers
from fitwell_core.solvers.batches import pick, put
from fitwell_core.solvers.levenberg_marquardt import PATIENCE, Descent, Effort, Path, Stop, minimise
from fitwell_core.solvers.surface import FormulaSurface
from fitwell_core.starts import samples
from fitwell_core.starts.anatomy import anatomy_of
from fitwell_core.starts.projection import Projection, fit_linear, screen

DIRECT_STEPS = 20
VALLEY_STEPS = 100
SHRINKINGS = np.outer([1, -1], 0.1 ** np.arange(13)).ravel()
NEAR = 1e-7  # the first damping, for a start that is all but a minimum

Stage = Callable[[FormulaSurface, Descent, Effort, Path | None], Descent]


def descend(surface: FormulaSurface, theta: Floats, effort: Effort, path: Path | None = None) -> Descent:
    """Most fits need a few plain steps. The rest crawl along a valley, which variable projection straightens."""
    descent = minimise(surface, theta, _at_most(effort, DIRECT_STEPS), path)
    if not np.count_nonzero(descent.stop):
        return descent
    stages: list[tuple[Stage, list[Stop]]] = [
        (partial(_follow_valley, keeps_exponent_signs=False), [Stop.OUT_OF_STEPS, Stop.SETTLED]),
        (partial(_follow_valley, keeps_exponent_signs=True), [Stop.OUT_OF_STEPS]),
        (_come_back, [Stop.SETTLED]),
        (_persevere, [Stop.OUT_OF_STEPS]),
    ]
    for stage, stops in stages:
        left = effort.steps - descent.steps
        if len(slow := np.flatnonzero(np.isin(descent.stop, stops) & (left > 0))):
            before = pick(descent, slow)
            after = stage(surface.take(slow), before, effort._replace(steps=left[slow]), path)
            put(descent, slow, after._replace(steps=before.steps + after.steps))
    return descent


def _follow_valley(
    surface: FormulaSurface, before: Descent, effort: Effort, path: Path | None, keeps_exponent_signs: bool
) -> Descent:
    rows, model, noise, _ = surface
    if model.is_linear:
        return before._replace(steps=0 * before.steps)
    view, position = Projection.around(
        rows, model, noise, before.theta[:, anatomy_of(model.compiled).nonlinear], keeps_exponent_signs
    )
    walked: Path | None = None if path is None else []
    # Projecting the start is a step too.
    along = Effort(np.clip(effort.steps - 1, 0, VALLEY_STEPS), max(effort.tolerance, 1e-8), idle=1e-8)
    valley = minimise(view, position, along, walked)
    theta, sse, _ = fit_linear(rows, model, view.nonlinear(valley.theta))
    is_lower = (sse < before.sse) & (effort.steps > 0) & (valley.stop != Stop.NOT_FINITE)
    steps: Integers = np.where(is_lower, valley.steps + 1, 0)
    if path is not None and walked and is_lower[0]:
        path += [(fit_linear(rows, model, view.nonlinear(at[None]))[0][0], sse) for at, sse in walked]

    has_settled = valley.stop == Stop.SETTLED
    left = np.minimum(effort.steps - steps, np.where(has_settled, PATIENCE, DIRECT_STEPS))
    theta = np.where(is_lower[:, None], theta, before.theta)
    after = _resume(surface, theta, effort._replace(steps=left, damping=NEAR), path)
    after.stop[has_settled & (after.stop == Stop.OUT_OF_STEPS)] = Stop.SETTLED
    return after._replace(steps=steps + after.steps, reach=np.fmax(after.reach, valley.reach * (after.reach > 0)))


def _come_back(surface: FormulaSurface, before: Descent, effort: Effort, path: Path | None) -> Descent:
    """A parameter that runs away may be heading for a minimum beyond infinity, as k in x/(k + x) does on data that
    bend upwards. So try each one smaller by every order of magnitude, with either sign.
    """
    rows, model, _, _ = surface
    nonlinear, count = anatomy_of(model.compiled).nonlinear, len(before.sse)
    after = before._replace(steps=np.zeros(count, int))
    if model.is_linear:
        return after
    factors = np.where(np.eye(len(nonlinear), dtype=bool)[:, None], SHRINKINGS[:, None], 1.0).reshape(
        -1, len(nonlinear)
    )
    tried = np.clip(before.theta[:, None, nonlinear] * factors, model.lower[nonlinear], model.upper[nonlinear])
    judged = samples.even(rows, samples.CLOSER_ROWS)
    sse = screen(judged, model, tried.reshape(-1, len(nonlinear)), np.arange(count).repeat(len(factors)))
    theta, sse, _ = fit_linear(rows, model, tried[np.arange(count), sse.reshape(count, -1).argmin(1)])
    if len(moved := np.flatnonzero(sse < before.sse * (1 - 1e-6))):
        onward = minimise(surface.take(moved), theta[moved], effort._replace(steps=0), path)
        left = effort._replace(steps=np.broadcast_to(effort.steps, count)[moved] - 1)
        onward = _follow_valley(surface.take(moved), onward, left, path, keeps_exponent_signs=False)
        put(after, moved, onward._replace(steps=onward.steps + 1))
    return after


def _persevere(surface: FormulaSurface, before: Descent, effort: Effort, path: Path | None) -> Descent:
    after = _resume(surface, before.theta, effort._replace(idle=1e-8), path)
    has_crawled = (after.steps >= 500) & (after.sse > before.sse * 0.99)
    after.stop[has_crawled & (after.stop == Stop.OUT_OF_STEPS)] = Stop.SETTLED
    return after


def _resume(surface: FormulaSurface, theta: Floats, effort: Effort, path: Path | None) -> Descent:
    if path:
        path.pop()  # it is about to be recorded again
    return minimise(surface, theta, effort, path)


def _at_most(effort: Effort, steps: int) -> Effort:
    return effort._replace(steps=np.minimum(effort.steps, steps))
