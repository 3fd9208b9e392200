"""A reader announces long work before it starts, so that the service can take the job off its event loop."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from fitwell_core.progress import watching
from fitwell_service.compute.instant import MAX_WORK, NotInstant
from table_files import columns, read, workbook


def packed(write, rows):
    write(pa.table({"x": np.zeros(rows)}), sink := io.BytesIO(), compression="zstd")
    return sink.getvalue()


def stop_if_large(progress):
    if progress.work > MAX_WORK:
        raise NotInstant


FILES = {
    "wide text": lambda size: ("1," * (size // 1000 + 1) + "1\n") * 2,
    "text with labels": lambda size: "id,x\n" + "a,1\n" * (size // 10),
    "xlsx": lambda size: workbook(lambda book: book["Data"].cell(size, 2, 5), Data=[["x", "y"], [1, 2]]),
    "parquet": lambda size: packed(pq.write_table, size),
    "arrow": lambda size: packed(pyarrow.feather.write_feather, size),
}


@pytest.mark.parametrize("kind", FILES)
def test_only_a_file_that_means_much_work_is_stopped(kind):
    small, large = FILES[kind](100), FILES[kind](10**6)
    with watching(stop_if_large):
        assert columns(read(small))
        with pytest.raises(NotInstant):
            columns(read(large))
