"""One checked form for each kind of input, and the splits of its rows."""
