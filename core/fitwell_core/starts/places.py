"""Random spots in the data. They are measured in ranks, so log-spaced doses are covered as evenly as a time axis."""

from typing import NamedTuple

import numpy as np

from fitwell_core.arrays import Floats, Integers
from fitwell_core.rows import Block


class Axis(NamedTuple):
    """One input of a batch."""

    levels: Floats  # (B, n+1) its distinct values in order, then copies of the highest
    last: Integers  # (B, 1) the position of the highest
    rank: Integers  # (B, n) the level of each row

    @staticmethod
    def of(values: Floats) -> "Axis":
        order = values.argsort(axis=1, kind="stable")
        ordered = np.take_along_axis(values, order, 1)
        level = (np.diff(ordered, prepend=ordered[:, :1]) > 0).cumsum(1)
        levels, rank = np.repeat(ordered[:, -1:], values.shape[1] + 1, 1), np.empty_like(level)
        np.put_along_axis(levels, level, ordered, 1)
        np.put_along_axis(rank, order, level, 1)
        return Axis(levels, level[:, -1:], rank)

    def at(self, rank: Floats) -> Floats:
        """The input at a fractional rank. Ranks past either end are mirrored, and so never fall on the end itself."""
        rank = np.abs(self.last - np.abs(self.last - np.abs(rank)))
        below = np.minimum(rank.astype(int), self.last)
        low = gather(self.levels, below)
        return low + (rank - below) * (gather(self.levels, below + 1) - low)


class Place(NamedTuple):
    """Each is one (B, N) array for each input."""

    here: list[Floats]
    near: list[Floats]  # from a fraction of a row's spacing away to half the data away
    outside: list[Floats]  # beyond an end of the data


def gather(table: Floats, positions: Integers) -> Floats:
    """`take_along_axis` for rows, at a third of its cost."""
    return table.take(positions + np.arange(0, table.size, table.shape[1])[:, None])


def pick_by_weight(weights: Floats, uniform: Floats) -> Integers:
    """(B, N) positions in each member's `weights`, by the same N uniform numbers."""
    members, length = weights.shape
    total, offset = weights.cumsum(1), np.arange(members)[:, None]
    steps = np.nan_to_num(total / total[:, -1:], nan=1.0) + offset
    return np.minimum(steps.ravel().searchsorted(uniform + offset, "right") - offset * length, length - 1)


def interest(block: Block, residuals: Floats) -> Floats:
    """How likely each row is to be picked: half evenly, and half where the most is still unexplained."""
    squares = residuals**2
    even = np.ones_like(squares) if block.root_weight is None else 1.0 * (block.root_weight > 0)
    return even / even.sum(1, keepdims=True) + np.nan_to_num(squares / squares.sum(1, keepdims=True))


def draw_place(axes: list[Axis], rows: Integers, rng: np.random.Generator) -> Place:
    """Spots beside `rows`, (B, N)."""
    place = Place([], [], [])
    for axis in axes:
        jitter, reach, beyond, side = rng.random((4, rows.shape[1]))
        rank = gather(axis.rank, rows) + (jitter - 0.5)
        distance = np.copysign(0.4 * np.exp(reach * np.log(2.0 * axis.last + 1)), side - 0.5)
        # Towards the other side where there is no room, since a mirrored rank could land on `rank` again.
        is_past = (rank + distance < 0) | (rank + distance > axis.last)
        low, high = axis.levels[:, :1], axis.levels[:, -1:]
        gap = (high - low) * 10 ** (3.5 * beyond - 2.5)
        place.here.append(axis.at(rank))
        place.near.append(axis.at(np.clip(rank + np.where(is_past, -distance, distance), 0, axis.last)))
        place.outside.append(np.where(side < 0.6, low - gap, high + gap))
    return place
