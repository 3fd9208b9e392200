"""How messages name things."""

from collections.abc import Sequence

MOST_NAMED = 10
_MOST_COLUMNS = 30


def listing(names: Sequence[str], total: int | None = None) -> str:
    """`a, b and c`, cut short where there are many. `names` may be only the first of `total`."""
    shown = list(names[:MOST_NAMED])
    if hidden := (total or len(names)) - len(shown):
        shown.append(f"{hidden:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def quoted(column: str) -> str:
    return repr(column if len(column) <= 60 else column[:59] + "…")


def listed(columns: Sequence[str]) -> str:
    """Columns to choose from."""
    more = f" and {len(columns) - _MOST_COLUMNS:,} more" if len(columns) > _MOST_COLUMNS else ""
    return (", ".join(map(quoted, columns[:_MOST_COLUMNS])) or "none") + more
