"""The triangle R of [J | r]: all that least squares needs to know of the rows.

A triangle is (B, p+1, p+1). With z its last column, the step that minimises |r − Jδ| solves R[:p, :p] δ = z[:p],
and z·z is the sum of squares before the step.
"""

import operator
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from fitwell_core.arrays import Flags, Floats, any_of
from fitwell_core.model import Model
from fitwell_core.rows import Block, Rows

# The Gram matrix squares the condition number. Below this one, the errors that come from it keep ten digits.
GRAM_CONDITION = 500.0
# Below this many rows × columns², checking that the Gram matrix is safe costs more than it saves.
GRAM_WORK = 80_000


def weighted_columns(block: Block, model: Model, theta: Floats) -> Floats:
    """√w·[J | y − f] at θ, as (p+1, B, n): each column is contiguous."""
    columns = np.empty((model.width + 1, len(theta), block.y.shape[1]))
    np.subtract(block.y, model.linearize(block.inputs, theta, columns[:-1]), out=columns[-1])
    return block.weigh(columns)


def factor(rows: Rows, model: Model, theta: Floats, tries_gram: bool = True) -> Floats:
    """The triangle at θ. A member whose columns are not finite gets a triangle that is not finite.

    From a Gram matrix the corner entry is only accurate beside the rest of its column: measure a small SSE anew.
    Where the Gram matrix turns out unsafe it has cost a pass, which a caller who knows better can spare.
    """
    width = model.width + 1
    if tries_gram and len(theta) == 1 and rows.counts[0] * width**2 > GRAM_WORK:
        gram = rows.reduce(lambda block: _gram(weighted_columns(block, model, theta)[:, 0]), operator.add, width)
        if (from_gram := _safe_cholesky(gram)) is not None:
            return from_gram[None]
    return rows.reduce(lambda block: triangle(weighted_columns(block, model, theta)), merge, width)


def triangle(columns: Floats) -> Floats:
    """R, (B, m, m), of the QR factorisation of `columns`, (m, B, n), which it overwrites."""
    width, members, length = columns.shape
    if members > 4 * width**2 and length * width < 600:
        return _gram_schmidt(columns)
    if members > 1:
        packed = np.linalg.qr(columns.transpose(1, 2, 0), "raw")[0].mT
    elif min(width, length) > 8:
        packed = lapack.dgeqrt(min(width, length, 32), columns[:, 0].T, overwrite_a=True)[0][None]
    else:
        packed = lapack.dgeqrf(columns[:, 0].T, overwrite_a=True)[0][None]
    if length < width:
        packed = np.concatenate((packed, np.zeros((members, width - length, width))), 1)
    return np.where(_upper_mask(width), packed[:, :width], 0.0)


def quick_triangle(columns: Floats) -> Floats:
    """`triangle` to ten digits or more, at a third of the cost where there are many members or long ones."""
    width, members, length = columns.shape
    if members * (length + 100) < 4500:
        return triangle(columns)
    # Cholesky's factorisation of every member's Gram matrix at once.
    upper, is_safe = np.zeros((width, width, members)), np.ones(members, bool)
    for pivot, column in enumerate(columns):
        products = _dots(column, columns[pivot:])
        least = np.maximum(products[0] / GRAM_CONDITION**2, 1e-200)
        if pivot:
            products -= np.einsum("ib,ijb->jb", upper[:pivot, pivot], upper[:pivot, pivot:])
        is_safe &= products[0] > least
        np.divide(products, np.sqrt(products[0]), out=upper[pivot, pivot:])
    upper = upper.transpose(2, 0, 1)
    if len(unsafe := (~is_safe).nonzero()[0]):
        upper[unsafe] = triangle(columns[:, unsafe])
    return upper


def merge(upper: Floats, lower: Floats) -> Floats:
    """Factor two blocks of rows from their own triangles.

    Q is orthogonal, so stacking R₁ on R₂ keeps every inner product of the original columns.
    """
    return triangle(np.ascontiguousarray(np.concatenate((upper, lower), axis=1).transpose(2, 0, 1)))


def back_substitute(upper: Floats, right: Floats) -> Floats:
    """Solve R x = b for R (B, p, p) and b (B, p). A singular member gets an x that is not finite."""
    if len(upper) == 1 and right.size:
        solution, singular = lapack.dtrtrs(upper[0], right[0])
        return np.full_like(right, np.nan) if singular else solution[None]
    return _eliminate(upper.T, right.T.copy()).T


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


def suits_gram(upper: Floats) -> bool:
    """Whether the columns behind one R, (p, p), are independent enough to be factored from their Gram matrix.

    With columns of length one, |R⁻¹|² is the sum of the variance inflation factors, by which rounding grows too.
    """
    inverse = invert(upper[None] / column_norms(upper[None])).ravel("K")
    return bool(inverse.dot(inverse) <= GRAM_CONDITION**2)


def _eliminate(columns: Floats, right: Floats) -> Floats:
    """Back substitution in place, with the batch on the last axis. `columns[j, i]` is R[i, j]."""
    for row in reversed(range(len(right))):
        right[row] /= columns[row, row]
        if row:
            right[:row] -= columns[row, :row] * right[row]
    return right


def _gram_schmidt(columns: Floats) -> Floats:
    """Modified Gram-Schmidt, across the batch at once. Its R is as accurate as Householder's."""
    width, members, _ = columns.shape
    upper, lengths = np.zeros((width, width, members)), np.ones((width, members))
    for pivot, column in enumerate(columns):
        products = _dots(column, columns[pivot:])
        if len(odd := ((products[0] < 1e-200) | (products[0] > 1e200)).nonzero()[0]):  # squares leave float64's range
            largest = np.abs(column[odd]).max(1)
            size = np.ldexp(1.0, np.frexp(largest)[1])
            column[odd] /= size[:, None]
            products[:, odd] = _dots(column[odd], columns[pivot:, odd])
            products[0, odd] += largest == 0
            lengths[pivot, odd] = size * (largest > 0)
        np.divide(products, np.sqrt(products[0]), out=upper[pivot, pivot:])
        for later, share in zip(columns[pivot + 1 :], products[1:] / products[0], strict=True):
            later -= share[:, None] * column
    upper.reshape(-1, members)[:: width + 1] *= lengths
    return upper.transpose(2, 0, 1)


def _dots(column: Floats, columns: Floats) -> Floats:
    """(m, B) from (B, n) and (m, B, n). On few rows a call to BLAS costs more than it saves."""
    return np.einsum("bn,jbn->jb", column, columns) if column.shape[1] < 32 else np.vecdot(column, columns)


def _gram(columns: Floats) -> Floats:
    """Only the upper triangle is sure to be filled."""
    if len(columns) >= 12:
        return columns @ columns.T
    # BLAS packs its operands for a matrix product, which for so few columns takes longer than multiplying.
    gram = np.zeros((len(columns), len(columns)))
    for row, column in enumerate(columns, 1):
        columns[:row].dot(column, gram[row - 1, :row])
    return gram.T


def _safe_cholesky(gram: Floats) -> Floats | None:
    *squares, total = gram.diagonal().tolist()
    if not squares or min(squares) < 1e-280 or not sum(squares) + total < 1e300:
        return None
    gram[-1, -1] = 2 * total + 1  # so that an exact fit does not fail at the last pivot
    upper, failed = lapack.dpotrf(gram)
    if failed or not suits_gram(upper[:-1, :-1]):
        return None
    explained = upper[:-1, -1]
    upper[-1, -1] = max(total - explained.dot(explained), 0.0) ** 0.5
    return upper


@lru_cache(64)
def _upper_mask(width: int) -> Floats:
    return np.tri(width, dtype=bool).T
