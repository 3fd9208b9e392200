"""Imported by the process that children are forked from, so that a new child is ready in milliseconds."""

# ruff: noqa: F401
import fitwell_service.compute.child
import fitwell_service.plots.views
import fitwell_service.saving
import fitwell_service.tables.output
import fitwell_service.tables.parquet
import fitwell_service.tables.written.delimited
import fitwell_service.tables.written.grid_table
import fitwell_service.tables.written.number_grid
import fitwell_service.tables.written.reader
import fitwell_service.tables.written.workbook
from fitwell_service.compute.warming import warm_up
from fitwell_service.without_pandas import keep_pandas_out

keep_pandas_out()
warm_up()
