"""No process outlives the one that started it, even after kill -9."""

import multiprocessing
import os
import signal
import threading


def follow_parent(then: signal.Signals) -> None:
    """Send this process a signal once its parent has ended."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        os.kill(os.getpid(), then)

    threading.Thread(target=watch, name="follow-parent", daemon=True).start()
