"""One pass over the rows that measures a fit."""

from typing import NamedTuple

import numpy as np

from fitwell_core.arrays import Floats, Integers
from fitwell_core.model import Model
from fitwell_core.rows import Block, Rows


class Residuals(NamedTuple):
    """Each is (B,)."""

    sse: Floats
    largest: Floats  # |y − f|
    largest_weighted: Floats  # √w·|y − f|
    largest_weighted_row: Integers

    def merge(self, later: "Residuals") -> "Residuals":
        is_later = later.largest_weighted > self.largest_weighted
        return Residuals(
            self.sse + later.sse,
            np.maximum(self.largest, later.largest),
            np.maximum(self.largest_weighted, later.largest_weighted),
            np.where(is_later, later.largest_weighted_row, self.largest_weighted_row),
        )


def sum_up(block: Block, residuals: Floats) -> Residuals:
    """Measure y − f of one block, and leave it multiplied by √w."""
    sizes = np.abs(residuals)
    largest = sizes.max(1)
    worst = np.arange(len(sizes)), block.weigh(sizes).argmax(1)
    block.weigh(residuals)
    return Residuals(np.vecdot(residuals, residuals), largest, sizes[worst], block.row_number[worst])


def measure(rows: Rows, model: Model, theta: Floats) -> Residuals:
    def of_block(block: Block) -> Residuals:
        return sum_up(block, block.y - model.evaluate(block.inputs, theta))

    return rows.reduce(of_block, Residuals.merge, model.width + 1)
