"""Sorting and medians across a batch whose members are padded."""

import numpy as np

from fitwell_core.arrays import Flags, Floats, Integers
from fitwell_core.rows import Block

MAD_TO_SD = 1.482602218505602  # for Gaussian noise


def real_rows(block: Block) -> Flags | bool:
    return True if block.root_weight is None else block.root_weight > 0


def in_order(block: Block, key: Floats) -> Integers:
    """The positions that sort each member's rows by `key`: ties as they came, and padding last."""
    return (key if block.root_weight is None else np.where(block.root_weight > 0, key, np.inf)).argsort(kind="stable")


def median(sizes: Floats, counts: Integers) -> Floats:
    """The median of each member's `counts` largest sizes. Padding, which is zero, is thus left out."""
    ordered, members, first = np.sort(sizes), np.arange(len(sizes)), sizes.shape[1] - counts
    return (ordered[members, first + (counts - 1) // 2] + ordered[members, first + counts // 2]) / 2
