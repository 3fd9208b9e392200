"""Saved fits, in SQLite or PostgreSQL."""
