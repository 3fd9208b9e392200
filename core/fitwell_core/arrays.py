"""Array types. In shapes, B counts the members of a batch, n rows, k inputs and p parameters."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
