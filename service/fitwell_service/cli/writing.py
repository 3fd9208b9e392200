"""Writing a file so that it is there whole, or as it was."""

import os
import shutil
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".fitwell-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
