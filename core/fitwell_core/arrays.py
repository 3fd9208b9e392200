"""Array types. In shapes, B counts the members of a batch, n rows, k inputs and p parameters."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)


def per_member(*arrays: Floats) -> tuple[Any, ...]:
    """Arrays (B,) as they are or, in a batch of one, as scalars: the same arithmetic then costs a tenth."""
    return tuple([array[0] for array in arrays]) if len(arrays[0]) == 1 else arrays


def if_positive(values: Floats) -> Floats:
    """NaN in place of what is not above zero, for arrays and scalars alike."""
    return values + np.float64(0.0) / (values > 0)


def by_member(values: Floats, column: int) -> Floats:
    """One column of (B, k), ready to meet (B, n). In a batch of one it is a scalar, which spares broadcasting."""
    return values[0, column] if len(values) == 1 else values[:, column, None]
