"""Least-squares steps from a triangle, for parameters that have bounds or that repeat one another."""

import numpy as np

from fitwell_core import linalg
from fitwell_core.arrays import Flags, Floats

Bounds = tuple[Floats, Floats]  # the lowest and highest θ, each (p,)

# A column this close to the span of those before it says nothing new.
DEPENDENT = 1e-13


def dependent_columns(triangle: Floats, norms: Floats) -> Flags:
    return np.abs(triangle.diagonal(0, 1, 2)[:, :-1]) <= DEPENDENT * norms


def full_step(triangle: Floats) -> Floats:
    return linalg.back_substitute(triangle[:, :-1, :-1], triangle[:, :-1, -1])


def bounded_step(triangle: Floats, theta: Floats, bounds: Bounds | None) -> tuple[Floats, Flags | None]:
    """θ after the best step within bounds, and which parameters stopped on one, if any did.

    This is Stark and Parker's active set: head for the minimum over the free parameters, and stop those that meet a
    bound first; on arrival, free those that would rather leave theirs. No turn raises the SSE.
    """
    moved = theta + full_step(triangle)
    if bounds is None or not len(members := np.flatnonzero(((moved < bounds[0]) | (moved > bounds[1])).any(1))):
        return moved, None
    stopped, here, goal = np.zeros(moved.shape, bool), theta[members], moved[members]
    for _ in range(4 * theta.shape[1]):  # rounding could keep it going
        wall = np.clip(goal, *bounds)
        is_crossing = np.abs(wall - goal) > 0
        shares = np.where(is_crossing, (wall - here) / (goal - here), 1.0)
        share = shares.min(1, keepdims=True)
        is_met = is_crossing & (shares == share)
        moved[members] = here = np.where(is_met | (share == 1), wall, np.clip(here + share * (goal - here), *bounds))

        upper = triangle[members]
        upper[:, :, -1] -= np.matvec(upper[:, :, :-1], here - theta[members])
        downhill = np.vecmat(upper[:, :, -1], upper[:, :, :-1])
        is_freed = stopped[members] & (share == 1) & np.where(downhill > 0, here < bounds[1], here > bounds[0])
        stopped[members] ^= (is_changed := is_met | (is_freed & (downhill != 0)))
        if not len(going := np.flatnonzero(is_changed.any(1))):
            break
        members, here = members[going], here[going]
        held = stopped[members]
        goal = np.where(held, here, here + full_step(linalg.without(upper[going], held)))
    return moved, stopped
