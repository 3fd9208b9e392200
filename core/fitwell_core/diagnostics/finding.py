"""What a check returns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fitwell_core.arrays import Flags

RowNamer = Callable[[int], str]
MOST_NAMED = 10
FALSE_ALARM = 0.001  # the chance that one test fires on a clean fit


class Finding(NamedTuple):
    raised: Flags  # (B,)
    message: Callable[[RowNamer], str]  # for a batch of one, worded only when asked for


def listing(names: Sequence[str], total: int | None = None) -> str:
    """`a, b and c`, cut short where there are many."""
    shown = list(names[:MOST_NAMED])
    if hidden := (total or len(names)) - len(shown):
        shown.append(f"{hidden:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
