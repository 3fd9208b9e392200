"""Alembic's entry point. The service runs it, on a connection that already holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="fitwell_schema")
context.run_migrations()
