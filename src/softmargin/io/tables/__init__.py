"""Tables in the files that people have, and rows for them to open."""

from softmargin.io.tables.reading import FORMATS, detect_format, read_batches, read_table
from softmargin.io.tables.table import Table
from softmargin.io.tables.writing import RowWriter

__all__ = ["FORMATS", "RowWriter", "Table", "detect_format", "read_batches", "read_table"]
