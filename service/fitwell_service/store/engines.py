"""How SQLite and PostgreSQL are opened, migrated and locked."""

import sqlite3
import time
from pathlib import Path

import sqlalchemy as sa

from fitwell_service.problems import Problem

WAIT_SECONDS = 30
_POSTGRES_OPTIONS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 1000 * WAIT_SECONDS,
    "keepalives_idle": WAIT_SECONDS,
    "client_encoding": "utf8",  # by default the database's own, which may be ASCII
}
_BINARY = 1  # libpq's number for that format


def open_engine(url: sa.URL) -> sa.Engine:
    """An engine on a database that has the latest schema."""
    engine = _sqlite_engine(url) if url.get_backend_name() == "sqlite" else _postgres_engine(url)
    try:
        with engine.begin() as connection:
            _migrate(connection)
    except Exception:
        engine.dispose()
        raise
    return engine


def lock(connection: sa.Connection, key: str) -> None:
    """Wait for any other writer of `key`, in any process. This must be the first step of the transaction."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"fitwell {key}"))))


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config, util  # slow to import, and needed only here

    lock(connection, "the schema")
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "fitwell_service.store:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError:  # it does not know the database's revision
        detail = "A later release of fitwell has upgraded the database of saved fits. Upgrade this replica too."
        raise Problem(503, "database_unavailable", detail) from None


def _postgres_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={name: value for name, value in _POSTGRES_OPTIONS.items() if name not in url.query},
        isolation_level="READ COMMITTED",  # a stricter default would hide what was saved during the wait for a lock
        pool_pre_ping=True,
        hide_parameters=True,
    )
    # As text, bytes come in hexadecimal, and those past half a gigabyte not at all.
    sa.event.listen(engine, "before_cursor_execute", lambda _, cursor, *__: setattr(cursor, "format", _BINARY))
    return engine


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    Path(url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = sa.create_engine(url, connect_args={"timeout": WAIT_SECONDS}, hide_parameters=True)
    sa.event.listen(engine, "connect", lambda connection, _: _use_write_ahead_log(connection))
    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Readers and a writer then never block each other. The switch itself fails, and does not wait, in a race."""
    connection.execute("PRAGMA synchronous = FULL")  # some builds would acknowledge a commit that is not yet on disk
    connection.execute("PRAGMA page_size = 16384")  # for a new file: each page costs several system calls
    for _ in range(100):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.01)
