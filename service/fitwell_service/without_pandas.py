"""pyarrow imports pandas wherever that is installed, which takes 0.1 s, and does as well without it."""

import sys


class _Refuser:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("fitwell has no use for pandas.", name=name)


def keep_pandas_out() -> None:
    """For a process that is fitwell's own. Call it before pyarrow is first used."""
    sys.meta_path.insert(0, _Refuser())
