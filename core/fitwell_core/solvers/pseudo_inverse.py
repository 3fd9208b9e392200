"""The Moore-Penrose solution of a model that is linear in its coefficients.

With R the triangle of [Φ | y], θ = R⁺z. A second pass measures the residuals r, and corrects θ by (ΦᵀΦ)⁺Φᵀr, which
removes what a Gram matrix or an ill-conditioned basis lost.
"""

from functools import partial

import numpy as np

from fitwell_core import linalg
from fitwell_core.arrays import Floats
from fitwell_core.model import Model
from fitwell_core.polynomial.model import Polynomial
from fitwell_core.polynomial.refine import raw_coefficients
from fitwell_core.rank import Spectrum, decompose
from fitwell_core.residuals import Residuals, sum_up
from fitwell_core.rows import Block, Rows
from fitwell_core.solvers.solution import History, Outcome, Solution, SolverOptions


def solve(rows: Rows, model: Model, options: SolverOptions) -> Solution:
    members = len(rows.counts)
    triangle = linalg.factor(rows, model, np.zeros((members, model.width)))
    spectrum = decompose(triangle, model, rows.counts)
    theta = _least_norm(np.matvec(spectrum.inverse, triangle[:, :-1, -1]), model, spectrum)
    theta, residuals = _corrected(rows, model, theta, spectrum)

    outcome = np.where(np.isfinite(residuals.sse), Outcome.CONVERGED.value, Outcome.NOT_EVALUABLE.value)
    solution = Solution(theta, triangle, outcome, np.ones(members, int), "Solved exactly.", residuals=residuals)
    if isinstance(model, Polynomial):
        solution.spectrum = spectrum
        solution.coefficients = raw_coefficients(rows, model, theta, spectrum, residuals.sse)
    else:
        solution.coefficients = model.coefficients(theta)
    if options.history_points:
        before = triangle[0, :, -1] @ triangle[0, :, -1]
        path = np.concatenate((model.coefficients(0 * theta), solution.coefficients))
        solution.history = History(np.arange(2), np.array([before, residuals.sse[0]]), path)
    return solution


def _corrected(rows: Rows, model: Model, theta: Floats, spectrum: Spectrum) -> tuple[Floats, Residuals]:
    for is_last in (False, True):
        residuals, gradient = rows.reduce(partial(_residuals_and_gradient, model, theta), _merge, model.width + 1)
        gain = np.vecmat(gradient, spectrum.inverse)
        if is_last:
            break
        # Past this condition number the correction is less accurate than what it corrects.
        gain[~(spectrum.condition < 1e7)] = 0.0
        theta = theta + np.matvec(spectrum.inverse, gain)
        if not (np.vecdot(gain, gain) > 1e-12 * residuals.sse).any():
            break
    return theta, residuals


def _residuals_and_gradient(model: Model, theta: Floats, block: Block) -> tuple[Residuals, Floats]:
    basis = np.empty((model.width, *block.y.shape))
    errors = block.y - model.linearize(block.inputs, theta, basis)
    return sum_up(block, errors), np.vecdot(basis, block.weigh(errors)).T


def _merge(first: tuple[Residuals, Floats], later: tuple[Residuals, Floats]) -> tuple[Residuals, Floats]:
    return first[0].merge(later[0]), first[1] + later[1]


def _least_norm(theta: Floats, model: Model, spectrum: Spectrum) -> Floats:
    """Move θ along the undetermined directions N until the raw coefficients T·θ are shortest."""
    if spectrum.null is None:
        return theta
    conversion = np.broadcast_to(model.conversion, (len(theta), *model.conversion.shape[1:]))
    for rank in np.unique(spectrum.rank[spectrum.rank < model.width]):
        members = np.flatnonzero(spectrum.rank == rank)
        null, to_raw, start = spectrum.null[members, :, rank:], conversion[members], theta[members]
        if isinstance(model, Polynomial):
            # Rounding noise in N would be magnified by a large raw coefficient that is in fact determined.
            share = np.linalg.norm(null, axis=2, keepdims=True)
            null = np.where(share > 1e-13 * share.max(1, keepdims=True), null, 0.0)
        system = to_raw @ np.concatenate((null, start[:, :, None]), axis=2)
        # Householder's method copes with rows of very different sizes if the large ones come first.
        order = np.argsort(-np.abs(system[:, :, :-1]).max(2), axis=1, kind="stable")
        system = np.take_along_axis(system, order[:, :, None], 1)
        system[~np.isfinite(system).all((1, 2))] = 0.0
        upper, free = np.asarray(np.linalg.qr(system, mode="r")), null.shape[2]
        move = np.matvec(null, linalg.back_substitute(upper[:, :free, :free], upper[:, :free, -1]))
        # A move so long that rounding it would spoil the fit is not made: the fit matters more than the norm.
        is_harmless = np.abs(move).max(1) <= 1e7 * np.abs(start).max(1)
        theta[members] = np.where(is_harmless[:, None], start - move, start)
    return theta
