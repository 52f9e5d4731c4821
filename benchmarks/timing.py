"""One way to time a call, whether it takes microseconds or minutes."""

import time

PATIENCE = 4.0  # seconds
RESULTS = []  # the rows of the table that ends a run


def best_time(call, patience=PATIENCE):
    """Return the least seconds that `call` took, and its last result.

    It runs five times, or for a tenth of a second if that is more, but no run starts after
    `patience` seconds.
    """
    times, spent = [], 0.0
    while (len(times) < 5 or spent < 0.1) and spent < patience:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
        spent += times[-1]
    return min(times), result
