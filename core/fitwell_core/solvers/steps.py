"""Least-squares steps from a triangle, for parameters that have bounds or that repeat one another."""

import numpy as np

from fitwell_core import linalg
from fitwell_core.arrays import Flags, Floats

Bounds = tuple[Floats, Floats]  # the lowest and highest θ, each (p,)

# A column this close to the span of those before it says nothing new.
DEPENDENT = 1e-13


def dependent_columns(triangle: Floats, norms: Floats) -> Flags:
    flags: Flags = np.abs(triangle.diagonal(0, 1, 2)[:, :-1]) <= DEPENDENT * norms
    return flags


def full_step(triangle: Floats) -> Floats:
    return linalg.back_substitute(triangle[:, :-1, :-1], triangle[:, :-1, -1])


def bounded_step(triangle: Floats, theta: Floats, bounds: Bounds | None) -> tuple[Floats, Flags | None]:
    """θ after the step, and which parameters stopped on a bound, if any did. The others allow for those."""
    moved, stopped = theta + full_step(triangle), None
    while bounds is not None and np.count_nonzero(crossing := (moved < bounds[0]) | (moved > bounds[1])):
        stopped = crossing if stopped is None else stopped | crossing
        anchor = np.where(stopped, np.clip(moved, *bounds), theta)
        rest = triangle.copy()
        rest[:, :, -1] -= np.einsum("bij,bj->bi", triangle[:, :, :-1], anchor - theta)
        moved = np.where(stopped, anchor, anchor + full_step(linalg.without(rest, stopped)))
    return moved, stopped
