"""The one hook through which long work is watched, and stopped: a hook may raise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Progress(NamedTuple):
    stage: str
    done: int
    total: int  # 0 where it is not known
    work: float  # a rough count of the floating-point operations that come next


_hook: ContextVar[Callable[[Progress], None] | None] = ContextVar("hook", default=None)


def report(stage: str, done: int = 0, total: int = 0, work: float = 0.0) -> None:
    """Call between blocks and iterations, and with `work` before anything that may take long."""
    if hook := _hook.get():
        hook(Progress(stage, done, total, work))


@contextmanager
def watching(hook: Callable[[Progress], None]) -> Iterator[None]:
    token = _hook.set(hook)
    try:
        yield
    finally:
        _hook.reset(token)
