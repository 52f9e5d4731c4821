"""The model file, as docs/model-file.md specifies it.

`container` turns a tree of JSON values and arrays into bytes and back, and `record` reads such
a tree with suspicion. `values` and `pieces` define the records of parameters and fitted state.
"""
