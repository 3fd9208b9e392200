"""Large bodies and answers pass between processes in a file that both map, and not through a pipe."""

import io
import mmap
import os
import pickle
import tempfile
from typing import Any, BinaryIO

_LARGE_BYTES = 64 * 2**10


def open_spool() -> BinaryIO:
    """A file with no name, so that nothing is left of it however its processes end. On Linux it is only memory."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("fitwell-spool"), "r+b")
    return tempfile.TemporaryFile()


class MappedBody(mmap.mmap):
    """As much like bytes as the readers need."""

    def startswith(self, prefix: bytes | tuple[bytes, ...], start: int = 0, end: int | None = None) -> bool:
        longest = max(map(len, prefix)) if isinstance(prefix, tuple) else len(prefix)
        return self[start : start + longest].startswith(prefix, 0, None if end is None else max(end - start, 0))


def map_spool(spool: BinaryIO, length: int) -> MappedBody:
    """The first `length` bytes, with every page mapped at once: a fault for each costs more."""
    return MappedBody(spool.fileno(), length, mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0), mmap.PROT_READ)


def dump(value: object, spool: BinaryIO) -> bytes:
    """Pickle a value. Its large byte strings go to the end of the spool, and the pickle says where."""
    _Pickler(pickled := io.BytesIO(), spool).dump(value)
    spool.flush()
    return pickled.getvalue()


def load(pickled: bytes, spool: BinaryIO) -> Any:
    """Undo `dump`. Large byte strings come back as views, which keep the spool alive."""
    return _Unpickler(pickled, spool).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: BinaryIO, spool: BinaryIO) -> None:
        super().__init__(file)
        self._spool = spool

    def persistent_id(self, part: Any) -> slice | None:
        if not isinstance(part, bytes) or len(part) < _LARGE_BYTES:
            return None
        start = self._spool.seek(0, os.SEEK_END)
        return slice(start, start + self._spool.write(part))


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, spool: BinaryIO) -> None:
        super().__init__(io.BytesIO(pickled))
        self._spool = spool

    def persistent_load(self, place: slice) -> memoryview:
        return memoryview(mmap.mmap(self._spool.fileno(), 0, prot=mmap.PROT_READ))[place]
