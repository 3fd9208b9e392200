"""The table as the latest migration leaves it."""

from sqlalchemy import Column, DateTime, Integer, LargeBinary, MetaData, String, Table, Text

metadata = MetaData()

# The large columns come last: SQLite reads through a row to reach a column.
versions = Table(
    "fit_versions",
    metadata,
    Column("name", String(100).with_variant(String(100, collation="C"), "postgresql"), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("saved_at", DateTime, nullable=False),  # UTC
    Column("fingerprint", String(64), nullable=False),
    Column("equation", Text, nullable=False),
    Column("filename", Text),
    Column("curve", LargeBinary, nullable=False),
    Column("request", LargeBinary, nullable=False),
    Column("answer", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
