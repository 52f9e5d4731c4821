"""Policy: which problems are solved, by which solver, and what counts as done.

`linear` and `kernel` train on a matrix in memory, and `blockwise` on rows that come in parts.
`learning` goes from raw examples to a model, and chooses its own settings with `tuning`.
"""
