"""Levenberg-Marquardt with bounds, for a batch whose members each keep their own damping and stop on their own.

With R and z from the triangle at θ, a step minimises |z − Rδ|² + λ|Dδ|², where D holds the largest column norms
seen so far, so nothing depends on units. |z|² is what an undamped step could still explain: zero at a minimum.
The SSE stops changing when θ has half its digits, so from there on a step is judged by whether it shrinks |z|.
"""

from enum import IntEnum
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from fitwell_core import linalg, progress
from fitwell_core.arrays import EPSILON, Floats, Integers
from fitwell_core.solvers.steps import Bounds, bounded_step, dependent_columns, full_step

FIRST_DAMPING = 1e-3
LAST_DAMPING = 1e17  # past this, a step is lost in rounding
PATIENCE = 4  # idle steps in a row, after which the SSE has settled


class Surface(Protocol):
    """The sums of squares of a batch, as functions of θ, (B, p)."""

    @property
    def bounds(self) -> Bounds | None: ...

    def factor(self, theta: Floats) -> tuple[Floats, Floats]:
        """The triangle at θ and, (B,), the length of the rounding error that y − f has whatever θ is."""

    def take(self, members: Integers) -> Self: ...


class Stop(IntEnum):
    STATIONARY = 0
    SETTLED = 1  # the slope is not zero, yet steps gain nothing: a kink, or a valley without end
    OUT_OF_STEPS = 2
    NOT_FINITE = 3  # at the start


class Effort(NamedTuple):
    steps: int
    tolerance: float = 1e-10  # of |z| / |r|: the cosine between the residuals and the tangent plane
    idle: float = 1e-11  # a step that gains less than this share of the SSE is idle
    damping: float = FIRST_DAMPING


class Point(NamedTuple):
    theta: Floats
    triangle: Floats
    free: Floats  # the triangle without the parameters that a bound holds, or that repeat others
    norms: Floats  # of the Jacobian's columns
    sse: Floats  # infinite where the model is not finite
    slope: Floats  # |z| of `free`
    noise: Floats  # the length of the rounding error in the residuals


class Descent(NamedTuple):
    theta: Floats
    triangle: Floats
    sse: Floats
    slope: Floats
    reach: Floats  # |Dδ| of the undamped step that is left, where the SSE has settled
    stop: Integers
    steps: Integers


Path = list[tuple[Floats, float]]  # θ and the SSE of a batch of one, before the first step and after each
Arrays = TypeVar("Arrays", Point, Descent)


def minimise(surface: Surface, theta: Floats, effort: Effort, path: Path | None = None) -> Descent:
    count = len(theta)
    point = _point(surface, theta)
    members, scale = np.arange(count), point.norms
    damping, haste, idle = np.full(count, effort.damping), np.ones(count), np.zeros(count)
    finished: list[tuple[Integers, Descent]] = []
    for steps in range(effort.steps + 1):
        if path is not None:
            path.append((point.theta[0], point.sse[0]))
        length = np.sqrt(point.sse)
        goal = effort.tolerance * length + point.noise
        going = (point.slope > goal) & (idle < PATIENCE) & (steps < effort.steps)
        if (left := np.count_nonzero(going)) < len(going):
            done = np.flatnonzero(~going) if left else slice(None)
            ending = _ending(pick(point, done), scale[done], goal[done], idle[done], steps)
            finished.append((members[done], ending))
            if not left:
                break
            kept = np.flatnonzero(going)
            surface, point = surface.take(kept), pick(point, kept)
            members, scale, damping, haste, idle, length = (
                values[kept] for values in (members, scale, damping, haste, idle, length)
            )
        progress.report("iterations", steps)

        damped = linalg.with_ridge(point.free, scale * np.sqrt(damping)[:, None])
        moved = bounded_step(damped, point.theta, surface.bounds)[0]
        trial = _point(surface, moved)
        change = np.einsum("bij,bj->bi", point.triangle[:, :-1, :-1], moved - point.theta)
        promised = np.vecdot(change, 2 * point.triangle[:, :-1, -1] - change)
        gained = point.sse - trial.sse
        blur = length * (8 * point.noise + 256 * EPSILON * length)
        blurred = np.abs(gained) <= blur
        accepted = np.where(blurred, trial.slope < point.slope, gained > 0)
        useful = (gained > effort.idle * point.sse + blur) | (accepted & (trial.slope < 0.9 * point.slope))
        hopeful = ~accepted & (promised > effort.idle * point.sse + blur) & (damping < LAST_DAMPING)
        idle = np.where(useful, 0, idle + ~hopeful)

        # Nielsen's rule, with a pace that grows over a run of successes as well as over a run of failures.
        ratio = np.where(blurred, 1.0, gained / promised)
        haste = np.where(accepted, np.minimum(haste, 1.0) / 3, np.maximum(haste, 1.0) * 3)
        eased = np.fmin(np.maximum(1 - (2 * ratio - 1) ** 3, haste), 2.0)
        damping = np.where(accepted, np.maximum(damping * eased, 1e-30), damping * haste)
        if np.count_nonzero(accepted) == len(accepted):
            point = trial
        else:
            refused = np.flatnonzero(~accepted)
            point = put(trial, refused, pick(point, refused))
            least = (point.slope / np.hypot.reduce(scale * full_step(point.free), axis=1)) ** 2
            damping = np.where(accepted, damping, np.fmax(damping, 0.3 * least))
        scale = np.maximum(scale, point.norms)
    return _gathered(finished)


def pick(batch: Arrays, members: Integers | slice) -> Arrays:
    return type(batch)(*[values[members] for values in batch])


def put(batch: Arrays, members: Integers, part: Arrays) -> Arrays:
    """Overwrite some members of `batch`."""
    for values, new in zip(batch, part, strict=True):
        values[members] = new
    return batch


def _point(surface: Surface, theta: Floats) -> Point:
    triangle, noise = surface.factor(theta)
    lengths = linalg.column_norms(triangle)
    norms, free = lengths[:, :-1], triangle
    sse = np.where(np.isfinite(lengths.sum(1)), lengths[:, -1] ** 2, np.inf)
    if surface.bounds is not None:
        downhill = np.einsum("bij,bi->bj", triangle[:, :, :-1], triangle[:, :, -1])
        held = np.where(downhill > 0, theta >= surface.bounds[1], theta <= surface.bounds[0])
        if np.count_nonzero(held):
            free = linalg.without(triangle, held)
    else:
        held = np.zeros(theta.shape, bool)
    dependent = dependent_columns(free, norms) & ~held
    if np.count_nonzero(dependent):
        free = linalg.without(triangle, held | dependent)
    noise = noise + EPSILON * np.vecdot(norms, np.abs(theta))
    return Point(theta, triangle, free.copy("K"), norms, sse, np.hypot.reduce(free[:, :-1, -1], axis=1), noise)


def _ending(point: Point, scale: Floats, goal: Floats, idle: Floats, steps: int) -> Descent:
    count = len(goal)
    stop, reach = np.zeros(count, int), np.zeros(count)
    if np.count_nonzero(short := ~(point.slope <= goal) | np.isinf(point.sse)):
        # What rounding hides in a formula's own arithmetic shows only as a small slope that steps cannot shrink.
        settled = np.where(point.slope <= 1e-7 * np.sqrt(point.sse) + 1e3 * point.noise, Stop.STATIONARY, Stop.SETTLED)
        stop[short] = np.where(idle < PATIENCE, Stop.OUT_OF_STEPS, settled)[short]
        stop[np.isinf(point.sse)] = Stop.NOT_FINITE
        reach = np.hypot.reduce(scale * full_step(point.free), axis=1)
    return Descent(point.theta, point.triangle, point.sse, point.slope, reach, stop, np.full(count, steps))


def _gathered(finished: list[tuple[Integers, Descent]]) -> Descent:
    if len(finished) == 1:
        return finished[0][1]
    members, parts = zip(*finished, strict=True)
    order = np.argsort(np.concatenate(members))
    return Descent(*[np.concatenate(values)[order] for values in zip(*parts, strict=True)])
