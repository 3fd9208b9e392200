"""What can be done with a triangle."""

import numpy as np
from scipy.linalg import lapack

from fitwell_core.arrays import Flags, Floats, any_of
from fitwell_core.linalg.qr import triangle


def back_substitute(upper: Floats, right: Floats) -> Floats:
    """Solve R x = b for R (B, p, p) and b (B, p). A singular member gets an x that is not finite."""
    if len(upper) == 1 and right.size:
        solution, singular = lapack.dtrtrs(upper[0], right[0])
        return np.full_like(right, np.nan) if singular else solution[None]
    return _eliminate(upper.T, right.T.copy()).T


def invert(upper: Floats) -> Floats:
    """R⁻¹ for R (B, p, p). A singular member gets an inverse that is not finite."""
    if len(upper) == 1:
        inverse, singular = lapack.dtrtri(upper[0])
        return np.full_like(upper, np.nan) if singular else inverse[None]
    units = np.eye(upper.shape[1])[:, :, None].repeat(len(upper), 2)
    return np.ascontiguousarray(_eliminate(upper.T[:, :, None], units).transpose(2, 0, 1))


def column_norms(upper: Floats) -> Floats:
    """(B, m): the lengths of the columns that R was made from. `hypot` is slow, but cannot overflow."""
    if upper.size > 500:
        squares = np.einsum("bi...,bi...->b...", upper, upper)
        norms: Floats = np.sqrt(squares)
        if any_of(is_unsafe := (squares < 1e-280) | (squares > 1e280)):
            norms[is_unsafe] = np.hypot.reduce(upper.swapaxes(1, -1)[is_unsafe], 1)
        return norms
    return np.hypot.reduce(upper, 1)


def with_ridge(upper: Floats, ridge: Floats) -> Floats:
    """The triangle of |r − Jδ|² + |ridge·δ|², for `ridge` (B, p). Its corner entry means nothing."""
    members, size = ridge.shape
    if size == 0:
        return upper
    if members == 1:
        below = np.zeros((size + 1, size))
        below.ravel()[:: size + 1] = ridge
        return lapack.dtpqrt(0, 1, upper[0], below.T)[0][None]
    stacked = np.zeros((size + 1, 2 * size, members))
    stacked[:, :size] = upper[:, :size].T
    stacked.reshape(-1, members)[size :: 2 * size + 1] = ridge.T
    return triangle(stacked.mT)


def without(upper: Floats, held: Flags) -> Floats:
    """The triangle of the same problem with δ = 0 for the `held` parameters, (B, p)."""
    [members], size = np.logical_or.reduce(held, 1).nonzero(), held.shape[1]
    if not len(members):
        return upper
    stacked, held = np.zeros((size + 1, 2 * size + 1, len(members))), held.take(members, 0).T
    stacked[:, : size + 1] = upper[members].T
    stacked[:size, : size + 1] *= ~held[:, None]
    stacked.reshape(-1, len(members))[size + 1 :: 2 * size + 2] = held
    reduced = upper.copy("K")
    reduced[members] = triangle(stacked.mT)
    return reduced


def _eliminate(columns: Floats, right: Floats) -> Floats:
    """Back substitution in place, with the batch on the last axis. `columns[j, i]` is R[i, j]."""
    for row in reversed(range(len(right))):
        right[row] /= columns[row, row]
        if row:
            right[:row] -= columns[row, :row] * right[row]
    return right
