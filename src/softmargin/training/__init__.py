"""Policy: which problems are solved, by which solver, and what counts as done."""
