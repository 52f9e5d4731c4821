"""Reading and writing data files."""

from softmargin.io.svmlight import read_svmlight, read_svmlight_files, write_svmlight

__all__ = ["read_svmlight", "read_svmlight_files", "write_svmlight"]
