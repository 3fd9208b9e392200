"""Array types, and arithmetic on one number a member.

In shapes, B counts the members of a batch, n rows, k inputs and p parameters. In a batch of one, a (B,) array may
stand as a scalar, on which the same arithmetic costs a tenth. The functions here take either.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)


def per_member(*arrays: Floats) -> tuple[Any, ...]:
    """Arrays (B,) as they are or, in a batch of one, as scalars."""
    return tuple([array[0] for array in arrays]) if len(arrays[0]) == 1 else arrays


def by_member(values: Floats, column: int) -> Floats:
    """One column of (B, k), ready to meet (B, n)."""
    return values[0, column] if len(values) == 1 else values[:, column, None]


def as_column(values: Floats) -> Floats:
    """(B,), ready to meet (B, n)."""
    return values[:, None] if values.ndim else values


def as_array(values: Any) -> Floats:
    return np.array(values, ndmin=1, copy=None)


def any_of(flags: Flags) -> bool:
    return bool(np.count_nonzero(flags) if flags.ndim else flags)


def all_of(flags: Flags) -> bool:
    return bool(np.count_nonzero(flags) == flags.size if flags.ndim else flags)


def where(flags: Flags, if_so: Any, if_not: Any) -> Floats:
    return np.where(flags, if_so, if_not) if flags.ndim else np.float64(if_so if flags else if_not)  # type: ignore[return-value]


def if_positive(values: Floats) -> Floats:
    """NaN in place of what is not above zero."""
    return where(values > 0, values, np.nan)
