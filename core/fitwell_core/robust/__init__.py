"""Huber's and Cauchy's losses, by iteratively reweighted least squares.

With u a residual in units of the noise, a row gets the weight ψ(u)/u, where ψ is the loss's derivative. Fitting with
those weights lowers the loss, so weights and fit are renewed in turn until the curve stands still.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitwell_core import linalg, progress
from fitwell_core.arrays import Floats, Integers, if_positive
from fitwell_core.formula.model import Formula
from fitwell_core.model import Model
from fitwell_core.options import FitOptions, Loss
from fitwell_core.order import MAD_TO_SD, in_order, median, real_rows
from fitwell_core.rank import decompose
from fitwell_core.residuals import rows_beyond
from fitwell_core.result import Fit, Robustness
from fitwell_core.rows import ArrayRows, Block, MappedRows, Rows
from fitwell_core.solvers import nonlinear
from fitwell_core.solvers.choice import solve
from fitwell_core.solvers.solution import Outcome, Solution, SolverKind, SolverOptions
from fitwell_core.statistics import Noise
from fitwell_core.summary import Summary, summarise

SAMPLE_ROWS = 100_000
MOST_REWEIGHTINGS = 2000
# The scale is a median, which can cycle for ever between two values. After this many rounds it is held.
FREE_SCALE_ROUNDS = 50
QUIET = SolverOptions(history_points=0)


class _Shape(NamedTuple):
    constant: float  # at which the loss is 95% efficient on Gaussian noise
    weight: Callable[[Floats], Floats]  # ψ(u)/u, of |u|/constant
    slope: Callable[[Floats], Floats]  # ψ′(u)


LOSSES = {
    "huber": _Shape(1.345, lambda v: 1 / np.maximum(v, 1.0), lambda v: (v <= 1).astype(float)),
    "cauchy": _Shape(2.385, lambda v: 1 / (1 + v * v), lambda v: (1 - v * v) / (1 + v * v) ** 2),
    # Leaves ordinary rows whole and all but removes the rest.
    "trimmed": _Shape(4.0, lambda v: 1 / np.maximum(v, 1.0) ** 4, lambda v: np.where(v <= 1, 1.0, -3 / v**4)),
}


def refit(
    solver: SolverKind, rows: Rows, model: Model, summary: Summary, plain: Solution, options: FitOptions
) -> tuple[Solution, Robustness]:
    """From the least-squares solution to the robust one. The caller's solver makes the fit under the last weights."""
    theta, scale, rounds = _reweight(rows, model, summary, plain, options.loss)
    weighted = _weighted(rows, model, theta, scale, options.loss)
    summary = summarise(weighted)
    solution = solve(solver, weighted, model, summary, options.solver, theta)
    # The errors of an M-estimate rest on the Jacobian without the robust weights.
    triangle = plain.triangle if model.is_linear else linalg.factor(rows, model, solution.theta)
    solution = replace(solution, triangle=triangle, spectrum=plain.spectrum, start_replaced=plain.start_replaced)
    noise = _noise(rows, model, solution.theta, scale, options.loss)
    return solution, Robustness(weighted, summary, scale, noise, rounds)


def _reweight(
    rows: Rows, model: Model, summary: Summary, plain: Solution, loss: Loss
) -> tuple[Floats, Floats, Integers]:
    """θ, the scale of its residuals, and the rounds that it took."""
    sample = ArrayRows(rows.sample(SAMPLE_ROWS), np.minimum(rows.counts, SAMPLE_ROWS))
    theta = plain.theta.copy()
    is_usable = plain.outcome <= Outcome.STOPPED_SHORT
    if isinstance(model, Formula) and not model.is_linear and len(model.inputs) == 1:
        theta, is_usable = _undisturbed_start(sample, model, plain)
    # Below this scale the residuals of the good rows are rounding.
    floor = 1e-13 * np.sqrt(summary.energy / rows.counts) + 1e-300
    scale, rounds = floor.copy(), np.zeros(len(theta), int)
    is_usable &= rows.counts > model.width
    # Cauchy's loss has local minima, so it starts from Huber's, which has one.
    stages = [(loss, 1e-7)] if loss == "huber" else [("huber", 1e-2), (loss, 1e-7)]
    for stage, tolerance in stages:
        members, taken = np.flatnonzero(is_usable), 0
        for round_number in range(MOST_REWEIGHTINGS):
            if not len(members):
                break
            progress.report("reweighting", round_number)
            if len(members) != taken:
                some_rows, some_sample, some_summary = rows.take(members), sample.take(members), summary.take(members)
                part, taken = model.take(members), len(members)
            before = theta[members]
            if round_number < FREE_SCALE_ROUNDS:
                scale[members] = np.fmax(_scale(some_sample, part, before), floor[members])
            theta[members], movement = _improve(some_rows, part, some_summary, before, scale[members], stage)
            rounds[members] += 1
            members = members[movement > tolerance * scale[members]]
    return theta, scale, rounds


def _noise(rows: Rows, model: Model, theta: Floats, scale: Floats, loss: Loss) -> Noise:
    """Huber's variance of an M-estimate, s²·K²·(Σψ²/dof)/(mean ψ′)², with his small-sample factor K."""
    shape = LOSSES[loss]

    def sums(block: Block) -> Floats:
        size = _sizes(block, model, theta) / (shape.constant * scale[:, None])
        slope = shape.slope(size) * real_rows(block)
        influence = shape.constant * size * shape.weight(size)
        return np.array([np.vecdot(influence, influence), slope.sum(1), np.vecdot(slope, slope)])

    squares, slopes, squared_slopes = rows.reduce(sums, operator.add, model.width + 1)
    count = rows.counts
    dof = np.maximum(count - model.width, 0)
    factor = 1 + model.width / count * (count * squared_slopes / slopes**2 - 1)
    return Noise(scale * factor * np.sqrt(squares / if_positive(dof)) * count / np.abs(slopes), dof)


def without_outliers(fit: Fit) -> Rows:
    assert fit.robustness is not None
    return _weighted(fit.rows, fit.model, fit.solution.theta, fit.robustness.scale, "trimmed")


def downweighted(fit: Fit) -> tuple[Integers, Floats]:
    """The rows of a batch of one that have less than half their weight left, and that share."""
    assert fit.robustness is not None
    shape = LOSSES[fit.options.loss]
    unit = shape.constant * fit.robustness.scale[0]
    numbers, sizes = rows_beyond(fit.rows, fit.model, fit.solution.theta, unit)
    shares = shape.weight(sizes / unit)
    return numbers[shares < 0.5], shares[shares < 0.5]


def weights(block: Block, model: Model, theta: Floats, scale: Floats, loss: str) -> Floats:
    shape = LOSSES[loss]
    return shape.weight(_sizes(block, model, theta) / (shape.constant * scale[:, None]))


def _weighted(rows: Rows, model: Model, theta: Floats, scale: Floats, loss: str) -> Rows:
    def change_for(members: Integers) -> Callable[[Block], Block]:
        part = model if len(members) == len(theta) else model.take(members)
        return partial(_with_weights, part, theta[members], scale[members], loss)

    return MappedRows(rows, change_for, np.arange(len(theta)))


def _with_weights(model: Model, theta: Floats, scale: Floats, loss: str, block: Block) -> Block:
    return block._replace(root_weight=block.weigh(np.sqrt(weights(block, model, theta, scale, loss))))


def _sizes(block: Block, model: Model, theta: Floats) -> Floats:
    return block.weigh(np.abs(block.y - model.evaluate(block.inputs, theta)))


def _scale(sample: Rows, model: Model, theta: Floats) -> Floats:
    """From the median residual, leaving out the p − 1 smallest, which the fit can make zero (Hill and Holland)."""
    block = sample.sample(SAMPLE_ROWS)
    ignored = np.minimum(max(model.width - 1, 0), sample.counts - 1)
    return MAD_TO_SD * median(_sizes(block, model, theta), sample.counts - ignored)


def _improve(
    rows: Rows, model: Model, summary: Summary, theta: Floats, scale: Floats, loss: str
) -> tuple[Floats, Floats]:
    """The fit under the weights that θ gives, and how far beyond rounding it moves the weighted curve."""
    weighted = _weighted(rows, model, theta, scale, loss)
    if isinstance(model, Formula) and (model.is_bounded or not model.is_linear):
        solution = nonlinear.solve(weighted, model, summary, QUIET, theta)
        triangle, step = solution.triangle, solution.theta - theta
        step[solution.outcome > Outcome.STOPPED_SHORT] = 0.0
    else:
        triangle = linalg.factor(weighted, model, theta)
        step = np.matvec(decompose(triangle, model, rows.counts).inverse, triangle[:, :-1, -1])
    upper = triangle[:, :-1, :-1]
    rounding = 1e-14 * np.vecdot(linalg.column_norms(upper), np.abs(theta))
    return theta + step, linalg.column_norms(np.matvec(upper, step)) - rounding


def _undisturbed_start(sample: ArrayRows, model: Formula, plain: Solution) -> tuple[Floats, Floats]:
    """A wild row can draw a least-squares curve into a shape that reweighting never leaves.

    So also fit the rows with their spikes flattened, and start from whichever curve suits most rows better.
    """
    theta, is_usable = plain.theta.copy(), plain.outcome <= Outcome.STOPPED_SHORT
    smoothed = _without_spikes(sample.block, sample.counts)
    members = np.flatnonzero((smoothed != sample.block.y).any(1))
    if len(members):
        calm = ArrayRows(sample.block._replace(y=smoothed), sample.counts).take(members)
        other, real = nonlinear.solve(calm, model, summarise(calm), QUIET), sample.take(members)
        rivals = theta[members], other.theta
        scale = np.fmin(*(_scale(real, model, rival) for rival in rivals)) + 1e-300
        block = real.sample(SAMPLE_ROWS)
        old, new = (-np.log(weights(block, model, rival, scale, "cauchy")).sum(1) for rival in rivals)
        is_better = (other.outcome <= Outcome.STOPPED_SHORT) & ((new < old) | ~is_usable[members])
        theta[members[is_better]], is_usable[members[is_better]] = other.theta[is_better], True
    return theta, is_usable


def _without_spikes(block: Block, counts: Integers) -> Floats:
    """Hampel's filter: y, with a value far from the median of its five neighbours in x replaced by that median."""
    order = in_order(block, block.inputs[0] - block.inputs[0].min(1, keepdims=True))
    y, places = np.take_along_axis(block.y, order, 1), np.arange(order.shape[1])
    first = np.clip(places - 2, 0, np.maximum(counts - 5, 0)[:, None])
    window = [np.take_along_axis(y, np.minimum(first + offset, counts[:, None] - 1), 1) for offset in range(5)]
    local, is_real = np.sort(window, axis=0)[2], places < counts[:, None]
    typical = median(np.abs(np.diff(y, prepend=y[:, :1])) * is_real, np.maximum(counts - 1, 1))
    smoothed = np.empty_like(y)
    np.put_along_axis(smoothed, order, np.where(is_real & (np.abs(y - local) > 5 * typical[:, None]), local, y), 1)
    return smoothed
