"""Connections, locks and migrations. Nothing is opened until it is needed, and nothing runs on the event loop."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import DataError, SQLAlchemyError

from fitwell_core.errors import LimitError
from fitwell_service.problems import Problem

CONNECTIONS = 4
WAIT_SECONDS = 30
_POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 1000 * WAIT_SECONDS, "keepalives_idle": WAIT_SECONDS}

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Database:
    def __init__(self, url: str) -> None:
        self._url = sa.make_url(url)
        self._engine: sa.Engine | None = None
        self._opening = threading.Lock()
        self._threads = ThreadPoolExecutor(CONNECTIONS, "database")

    async def run(self, call: Callable[[sa.Connection], Result]) -> Result:
        """Run `call` in one transaction."""
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self._transact, call)
        except DataError:
            detail = "The fit is too large for the database. Save it without residuals, or on a smaller grid."
            raise LimitError(detail) from None
        except (SQLAlchemyError, OSError) as error:  # a timeout is an OSError
            log.warning("the database is unavailable", exc_info=getattr(error, "orig", error))
            detail = "The database of saved fits is unavailable. Try again shortly; fitting does not depend on it."
            raise Problem(503, "database_unavailable", detail) from None

    async def is_available(self, within: float) -> bool:
        if self._is_unborn():
            return True
        try:
            await asyncio.wait_for(self.run(lambda connection: connection.execute(sa.select(1)).all()), within)
        except (Problem, TimeoutError):
            return False
        return True

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._engine:
            self._engine.dispose()

    def _is_unborn(self) -> bool:
        return self._url.get_backend_name() == "sqlite" and not Path(self._url.database or "").exists()

    def _transact(self, call: Callable[[sa.Connection], Result]) -> Result:
        with self._opening:
            self._engine = self._engine or open_engine(self._url)
        with self._engine.begin() as connection:
            return call(connection)


def open_engine(url: sa.URL) -> sa.Engine:
    """An engine on a database that has the latest schema."""
    from alembic import command, config  # slow to import, and needed only here

    engine = _sqlite_engine(url) if url.get_backend_name() == "sqlite" else _postgres_engine(url)
    with engine.begin() as connection:
        lock(connection, "the schema")
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "fitwell_service.store:migrations")
        command.upgrade(settings, "head")
    return engine


def lock(connection: sa.Connection, key: str) -> None:
    """Wait for any other writer of `key`, in any process. This must be the first step of the transaction."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"fitwell {key}"))))


def _postgres_engine(url: sa.URL) -> sa.Engine:
    options = {name: value for name, value in _POSTGRES_OPTIONS.items() if name not in url.query}
    url = url.set(drivername="postgresql+psycopg")
    return sa.create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    Path(url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = sa.create_engine(url, connect_args={"timeout": WAIT_SECONDS}, hide_parameters=True)
    sa.event.listen(engine, "connect", lambda connection, _: _use_write_ahead_log(connection))
    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Readers and a writer then never block each other. The switch itself fails, and does not wait, in a race."""
    for _ in range(100):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.01)
