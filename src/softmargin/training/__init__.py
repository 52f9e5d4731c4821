"""Policy: which problems are solved, by which solver, and what counts as done.

`linear` and `kernel` train on a matrix in memory, and `blockwise` on rows that come in parts.
"""
