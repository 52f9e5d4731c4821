"""Work that lasts, and Ctrl-C pressed in the middle of it."""

import signal
import threading
import traceback

import pytest
from problems import blobs


def slow_fit(make, **more):
    """A model and data that take minutes."""
    X, y = blobs(6000, 500, 6, spread=0.02)
    return make(C=1e4, tol=1e-13, **more), 100 * X, y


def interrupt_within(function, call):
    """Interrupt `call` later and later, until the core's `function` is the one to hear of it.

    That needs no clock: a function that never listens lets the call end, which fails the test.
    """
    delay, names = 0.05, []
    while names[-2:] != [function, "poll"]:
        timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
        timer.start()
        try:
            with pytest.raises(KeyboardInterrupt) as raised:
                call()
        finally:
            timer.cancel()
            timer.join()
        names = [frame.name.rpartition(".")[2] for frame in traceback.extract_tb(raised.tb)]
        delay *= 1.5
