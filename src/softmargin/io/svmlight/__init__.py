"""The text format of SVMlight, LIBSVM and LIBLINEAR. docs/svmlight.md is the manual."""

from softmargin.io.svmlight.reading import read_svmlight, read_svmlight_batches, read_svmlight_files
from softmargin.io.svmlight.writing import write_svmlight

__all__ = ["read_svmlight", "read_svmlight_batches", "read_svmlight_files", "write_svmlight"]
