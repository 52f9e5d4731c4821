"""Reading and writing data files."""

from softmargin.data.disk_matrix import DiskMatrix
from softmargin.io.svmlight import (
    read_svmlight,
    read_svmlight_batches,
    read_svmlight_files,
    write_svmlight,
)
from softmargin.io.tables import Table, read_table

__all__ = [
    "DiskMatrix",
    "Table",
    "read_svmlight",
    "read_svmlight_batches",
    "read_svmlight_files",
    "read_table",
    "write_svmlight",
]
