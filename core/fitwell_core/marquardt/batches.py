"""Named tuples of arrays that share a leading batch axis."""

from typing import TypeVar

from fitwell_core.arrays import Floats, Integers

Batch = TypeVar("Batch", bound=tuple[Floats, ...])


def pick(batch: Batch, members: Integers) -> Batch:
    return type(batch)(*[values[members] for values in batch])


def put(batch: Batch, members: Integers, part: Batch) -> Batch:
    """Overwrite some members of `batch`."""
    for values, new in zip(batch, part, strict=True):
        values[members] = new
    return batch
