"""Raw coefficients to the last digit.

Converting from the Chebyshev basis cancels digits where a raw coefficient is small beside the curve. Newton steps
on the raw coefficients restore them, if the residual and the gradient are taken in twice the precision. A number is
then a pair (high, low) of float64s, because `np.longdouble` is no wider than float64 on Windows and Apple silicon.
"""

from functools import partial
from typing import TypeAlias

import numpy as np

from fitwell_core.arrays import EPSILON, Floats, per_member
from fitwell_core.polynomial.model import Polynomial
from fitwell_core.polynomial.terms import Term, Terms
from fitwell_core.rank import Spectrum
from fitwell_core.rows import Block, Rows

Pair: TypeAlias = tuple[Floats, Floats]

# A step costs about ten passes. Up to this many rows × terms that goes unnoticed, so every digit is worth having.
CHEAP_CELLS = 20_000
LAST_DIGITS = 1e-14
MOST_STEPS = 4
# On more rows it is taken only where rounding would show beside the coefficient and beside its standard error.
VISIBLE_ERROR = 1e-10


def raw_coefficients(rows: Rows, model: Polynomial, theta: Floats, spectrum: Spectrum, sse: Floats) -> Floats:
    raw, conversion = model.coefficients(theta), model.conversion
    spread = conversion @ spectrum.inverse
    unit_error = np.sqrt(np.vecdot(spread, spread))
    # What rounding in the basis does to each raw coefficient, through the fitted values and through the residuals.
    largest, size, squares = per_member(spectrum.largest, np.maximum.reduce(np.abs(theta), 1), sse)
    error = (unit_error.T * (EPSILON * (largest * size + squares**0.5))).T
    if len(theta) * rows.counts[-1] * model.width <= CHEAP_CELLS:
        is_needed = error > LAST_DIGITS * np.abs(raw)
    else:
        is_needed = error > VISIBLE_ERROR * np.maximum(
            np.abs(raw), 1e4 * unit_error * np.sqrt(sse / rows.counts)[:, None]
        )
    if not np.count_nonzero(is_needed):
        return raw
    # The step is itself converted in float64, so it leaves this share of the error behind.
    leftover = model.raw_rounding(np.abs(conversion).sum(2)) * spectrum.condition
    members = np.flatnonzero(is_needed.any(1) & (leftover < 1e-3) & (spectrum.rank == model.width))
    rest = np.zeros_like(raw)
    for _ in range(MOST_STEPS):
        if not len(members):
            break
        current, root = (raw[members], rest[members]), spread[members]
        high, low = rows.take(members).reduce(partial(_gradient, model.terms, current), _add, 8 * model.width)
        step = np.matvec(root, np.vecmat((high + low).T, root))
        step[~np.isfinite(step).all(1)] = 0.0
        raw[members], rest[members] = _two_sum(raw[members], rest[members] + step)
        members = members[(np.abs(step) * leftover[members, None] > LAST_DIGITS / 10 * np.abs(raw[members])).any(1)]
    return raw


def _gradient(terms: Terms, raw: Pair, block: Block) -> Pair:
    """Φᵀ·w·(y − Φ·raw), as (p, B)."""
    high, low = _raw_powers(terms, block)
    halves, (factor, small_factor) = _split(high), (-part.T[:, :, None] for part in raw)
    product, error = _exact_product(high, factor, halves)
    total, rest = _exact_sum(np.concatenate((product, block.y[None])), 0)
    residual, rest = _two_sum(total, rest + (error + low * factor + high * small_factor).sum(0))
    if block.root_weight is not None:
        residual, rest = _times((residual, rest), block.root_weight**2)
    product, error = _exact_product(high, residual, halves)
    total, remainder = _exact_sum(product, 2)
    return total, remainder + (error + low * residual + high * rest).sum(2)


def _raw_powers(terms: Terms, block: Block) -> Pair:
    known: dict[Term, Pair] = {(): (np.ones_like(block.y), np.zeros_like(block.y))}
    halves = [_split(x) for x in block.inputs]
    for term in terms.terms:
        below: Term = ()
        for place, (i, top) in enumerate(term):
            for power in range(1, top + 1):
                above = (*term[:place], (i, power))
                if above not in known:
                    x = block.inputs[i]
                    known[above] = _times(known[below], x, halves[i]) if below else (x, known[()][1])
                below = above
    high, low = zip(*(known[term] for term in terms.terms), strict=True)
    return np.array(high), np.array(low)


def _split(value: Floats) -> Pair:
    """Veltkamp's split into two halves of 26 bits, whose products are exact."""
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


def _exact_product(left: Floats, right: Floats, left_halves: Pair | None = None) -> Pair:
    """Dekker's product: the rounded result, and what rounding took from it."""
    (a, b), (c, d), product = left_halves or _split(left), _split(right), left * right
    return product, ((a * c - product) + a * d + b * c) + b * d


def _times(pair: Pair, factor: Floats, halves: Pair | None = None) -> Pair:
    product, error = _exact_product(factor, pair[0], halves)
    return product, error + pair[1] * factor


def _two_sum(left: Floats, right: Floats) -> Pair:
    total = left + right
    taken = total - left
    return total, (left - (total - taken)) + (right - taken)


def _add(left: Pair, right: Pair) -> Pair:
    total, error = _two_sum(left[0], right[0])
    return total, error + left[1] + right[1]


def _exact_sum(values: Floats, axis: int) -> Pair:
    """Rump's extraction: rounded to multiples of one coarse unit, the leading parts add up without error."""
    pivot = np.ldexp(4.0, np.frexp(np.abs(values).sum(axis, keepdims=True))[1])
    leading = (values + pivot) - pivot
    return leading.sum(axis), (values - leading).sum(axis)
