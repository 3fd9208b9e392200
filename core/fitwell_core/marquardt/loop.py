"""Levenberg-Marquardt with bounds, for a batch whose members each keep their own damping and stop on their own.

With R and z from the triangle at θ, a step minimises |z − Rδ|² + |μDδ|², where μ is the damping and D holds the
largest column norms seen so far, so nothing depends on units. The slope |z| is the part of the residuals r that
an undamped step could still explain: zero at a minimum. |r| stops changing when θ has half its digits, so from there
on a step is judged by whether it shrinks the slope.
"""

from enum import IntEnum
from typing import NamedTuple, Protocol, Self

import numpy as np

from fitwell_core import linalg, progress
from fitwell_core.arrays import EPSILON, Flags, Floats, Integers, all_of, any_of, as_array, as_column, per_member, where
from fitwell_core.marquardt.batches import pick, put
from fitwell_core.marquardt.steps import Bounds, bounded_step, dependent_columns, full_step

TOLERANCE = 1e-10
PATIENCE = 4  # idle steps in a row, after which the SSE has settled
BLUR = 16  # a change of |r| within this many times its rounding error says nothing
CLOSE = 1e-7  # from a cosine this small, one more step hardly changes the triangle


class Surface(Protocol):
    """The sums of squares of a batch, as functions of θ, (B, p)."""

    @property
    def bounds(self) -> Bounds | None: ...

    def factor(self, theta: Floats) -> tuple[Floats, Floats]:
        """The triangle at θ and, (B,), the length of the rounding error that y − f has whatever θ is."""

    def strides(self, theta: Floats) -> Floats | None:
        """How far it is sensible to move each parameter at once, where that is known."""

    def take(self, members: Integers) -> Self: ...


class Stop(IntEnum):
    STATIONARY = 0
    SETTLED = 1  # the slope is not zero, yet steps gain nothing: a kink, or a valley without end
    OUT_OF_STEPS = 2
    NOT_FINITE = 3  # at the start
    OUT_OF_RANGE = 4  # a later finding: the minimum lies where float64 cannot follow


class Effort(NamedTuple):
    steps: int | Integers  # the most, for all members or for each
    tolerance: float = TOLERANCE  # of |z| / |r|: the cosine between the residuals and the model's tangent plane
    idle: float = 1e-11  # a step that gains less than this share of the SSE is idle
    damping: float = 0.03  # at first


class Descent(NamedTuple):
    theta: Floats
    triangle: Floats
    sse: Floats  # infinite where the model is not finite
    cosine: Floats
    reach: Floats  # |Dδ| / |r| of the undamped step that is left. Zero at a stationary point
    stop: Integers
    steps: Integers


class _Point(NamedTuple):
    theta: Floats
    triangle: Floats
    free: Floats  # the triangle without the parameters that a bound holds, or that repeat others
    norms: Floats  # of the Jacobian's columns
    length: Floats  # |r|
    slope: Floats  # |z| of `free`
    noise: Floats  # the length of the rounding error in r


class _Pace(NamedTuple):
    scale: Floats  # D
    damping: Floats  # μ
    haste: Floats  # the boldest factor on μ: it grows over a run of failures, and shrinks over a run of successes
    idle: Floats  # steps in a row
    rate: Floats  # the share of the slope that the last step left


Path = list[tuple[Floats, float]]  # θ and the SSE of a batch of one, before the first step and after each


def minimise(surface: Surface, theta: Floats, effort: Effort, path: Path | None = None) -> Descent:
    members, [ones], bounds = np.arange(len(theta)), per_member(np.ones(len(theta))), surface.bounds
    limit, close = effort.steps * ones, max(effort.tolerance, CLOSE)
    soonest_limit, point = limit.min(), _point(surface, theta)
    pace = _Pace(point.norms, effort.damping * ones, ones, ones - ones, ones)
    finished: list[tuple[Integers, Descent]] = []
    steps = 0
    while True:
        if path is not None:
            path.append((point.theta[0], (point.length**2).item()))
        moved = bounded_step(_damped(point, pace, surface.strides(point.theta)), point.theta, bounds)[0]
        cosine = (point.slope - point.noise) / point.length
        if steps >= soonest_limit or not all_of((cosine > close) & (pace.idle < PATIENCE)):
            may_step = limit > steps
            is_last = may_step & _lands(point, pace, moved, cosine, effort)
            going = may_step & (cosine > effort.tolerance) & (pace.idle < PATIENCE) & ~is_last
            if not any_of(going):
                ending = _ending(point, pace, effort, steps, moved, is_last)
                if path is not None and is_last:
                    path.append((moved[0], ending.sse[0]))
                return _gathered([*finished, (members, ending)])
            if not all_of(going):
                [kept], [done] = going.nonzero(), (~going).nonzero()
                ending = _ending(pick(point, done), pick(pace, done), effort, steps, moved[done], is_last[done])
                finished.append((members[done], ending))
                surface, point, pace = surface.take(kept), pick(point, kept), pick(pace, kept)
                members, limit, moved = members[kept], limit[kept], moved[kept]
        progress.report("iterations", steps)
        point, pace = _judge(point, _point(surface, moved), pace, effort)
        steps += 1


def _point(surface: Surface, theta: Floats) -> _Point:
    triangle, noise = surface.factor(theta)
    lengths = linalg.column_norms(triangle)
    norms, free, held = lengths[:, :-1], triangle, None
    if surface.bounds is not None:
        downhill = np.vecmat(triangle[:, :, -1] / lengths[:, -1:], triangle[:, :, :-1])
        held = np.where(downhill > 0, theta >= surface.bounds[1], theta <= surface.bounds[0])
        if any_of(held):
            free = linalg.without(triangle, held)
    if any_of(dependent := dependent_columns(free, norms)):
        free = linalg.without(triangle, dependent if held is None else held | dependent)
    length, slope, noise, size = per_member(
        lengths[:, -1], linalg.column_norms(free[:, :-1, -1]), noise, np.vecdot(norms, np.abs(theta))
    )
    return _Point(theta, triangle, free, norms, length, slope, noise + EPSILON * size)


def _damped(point: _Point, pace: _Pace, strides: Floats | None) -> Floats:
    # A parameter on a plateau has a tiny column. Damping that reined it in would otherwise halt all the others.
    scale = pace.scale if strides is None else np.maximum(pace.scale, as_column(point.length) / strides)
    return linalg.with_ridge(point.free, scale * as_column(pace.damping))


def _lands(point: _Point, pace: _Pace, moved: Floats, cosine: Floats, effort: Effort) -> Flags:
    """Whether the step to `moved` is short, and sure to end within the tolerance, so that it need not be checked."""
    lands = (cosine <= CLOSE) & (cosine * pace.rate < effort.tolerance)
    if any_of(lands):
        lands &= (pace.rate < 0.5) & (_distance(pace, moved - point.theta) < 1e3 * point.slope)
    return lands


def _judge(point: _Point, trial: _Point, pace: _Pace, effort: Effort) -> tuple[_Point, _Pace]:
    """Accept or refuse each member's step, and set the damping for its next."""
    rate, blur = trial.slope / point.slope, BLUR * point.noise
    is_brisk = (rate < 0.5) & (trial.length < point.length + blur)
    if all_of(is_brisk):
        return trial, _Pace(np.maximum(pace.scale, trial.norms), pace.damping * 0.1, pace.haste, pace.idle * 0, rate)

    step, drop = trial.theta - point.theta, point.length - trial.length
    change, target = np.matvec(point.triangle[:, :-1, :-1], step), point.triangle[:, :-1, -1]
    promised = per_member(np.vecdot(change, target + target - change))[0] / (point.length + point.length)
    is_blurred, worthwhile = abs(drop) <= blur, 0.5 * effort.idle * point.length + blur
    accepted = ((drop > blur) | (is_blurred & (rate < 1))) & (trial.noise < np.inf)
    is_useful = accepted & ((drop > worthwhile) | (rate < 0.9))
    agreement = where(is_blurred, 1.0, drop / promised)
    # Another damping may yet help: more where a fair promise failed, and less where a small one came true.
    is_hopeful = where(accepted, (drop > blur) & (abs(agreement - 1) < 0.02), promised > worthwhile)
    idle = where(is_useful, 0.0, pace.idle + 1 - is_hopeful)

    # Nielsen's rule: the nearer the drop came to what was promised, the less damping.
    haste = where(accepted, np.fmin(pace.haste, 1.0) * 0.6, np.fmax(pace.haste, 1.0) * 1.7)
    excess = 2 * agreement - 1
    eased = np.fmax(np.fmin(1 - excess * excess * excess, 2.0), np.fmax(haste * haste, 1e-3)) ** 0.5
    damping = pace.damping * where(is_brisk, 0.1, where(accepted, eased, haste))
    if not all_of(accepted):
        # Below |z| / |Dδ|, damping would hardly shorten the step.
        telling = np.fmin(0.5 * point.slope / _distance(pace, step), 1.0)
        damping = where(accepted | (pace.damping > 0.1 * telling), damping, np.fmax(damping, telling))
        trial = put(trial, refused := (~accepted).nonzero()[0], pick(point, refused)) if any_of(accepted) else point
    haste = where(is_brisk, pace.haste, haste)
    return trial, _Pace(np.maximum(pace.scale, trial.norms), damping, haste, idle, where(accepted, rate, 1.0))


def _distance(pace: _Pace, step: Floats) -> Floats:
    """|Dδ|."""
    return per_member(linalg.column_norms(pace.scale * step))[0]


def _ending(point: _Point, pace: _Pace, effort: Effort, steps: int, moved: Floats, is_last: Flags) -> Descent:
    sse, cosine = point.length**2, np.fmax((point.slope - point.noise) / point.length, 0.0)
    theta, cosine = np.where(as_column(is_last), moved, point.theta), where(is_last, cosine * pace.rate, cosine)
    stop, reach, is_finite = np.zeros(len(theta), int), np.zeros(len(theta)), sse + point.noise < np.inf
    if not all_of((cosine <= effort.tolerance) & is_finite):
        is_settled = pace.idle >= PATIENCE
        # What rounding hides in a formula's own arithmetic shows only as a small slope that steps cannot shrink.
        is_level = is_settled & (point.slope <= CLOSE * point.length + 1e3 * point.noise)
        is_short = (cosine > effort.tolerance) & ~is_level
        stop[:] = where(is_finite, is_short * where(is_settled, Stop.SETTLED, Stop.OUT_OF_STEPS), Stop.NOT_FINITE)
        reach[:] = where(is_short, _distance(pace, full_step(point.free)) / point.length, 0.0)
        sse = where(is_finite, sse, np.inf)
    return Descent(theta, point.triangle, as_array(sse), as_array(cosine), reach, stop, as_array(is_last + steps))


def _gathered(finished: list[tuple[Integers, Descent]]) -> Descent:
    if len(finished) == 1:
        return finished[0][1]
    members, parts = zip(*finished, strict=True)
    order = np.argsort(np.concatenate(members))
    return Descent(*[np.concatenate(values)[order] for values in zip(*parts, strict=True)])
