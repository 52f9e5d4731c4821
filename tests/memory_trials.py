"""The trials of test_memory.py, which need a process of their own on Linux."""

import ctypes
import faulthandler
import gc
import json
import os
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from interrupts import interrupt_within, slow_fit
from problems import CLASSIFIERS, blobs

from softmargin import SVC, LinearSVC, load
from softmargin.io import read_svmlight
from softmargin.text import TfidfVectorizer


def report(trial, jobs):
    faulthandler.enable()
    faulthandler.dump_traceback_later(300, exit=True)
    with TemporaryDirectory() as folder:
        print(json.dumps({name: trial(job, Path(folder)) for name, job in jobs.items()}))


def mapped_bytes():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    # NumPy crashes if it is refused an iterator's buffer, so those are small and have holes to use.
    np.setbufsize(512)
    pegs = [np.empty(8000, np.uint8) for _ in range(800)]
    pegs = sorted(pegs, key=lambda peg: peg.ctypes.data)[::4]
    cap, ballast = mapped_bytes(), []
    try:
        resource.setrlimit(resource.RLIMIT_AS, (cap, limits[1]))
        with suppress(MemoryError):
            while True:  # Larger holes would be room too.
                ballast.append(np.empty(32_000, np.uint8))
        resource.setrlimit(resource.RLIMIT_AS, (cap + size, limits[1]))
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def outcomes_under_caps(job, folder):
    # The main thread's stack grows on demand, and a cap on that is a segmentation fault.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(sweep_caps, job, folder).result()


def sweep_caps(job, folder):
    """From no room at all, through too little for a thread's stack, to plenty."""
    call = job(600, folder)
    expected, outcomes = call(n_jobs=3), []
    for room in [0, *np.exp(np.arange(np.log(1e5), np.log(1e8), np.log(1.5))), 1e9]:
        try:
            with room_for(int(room)):
                result = call(n_jobs=3)
            outcomes.append("the same result" if np.array_equal(result, expected) else "another")
        except MemoryError:
            outcomes.append("MemoryError")
        except Exception as error:
            outcomes.append(repr(error))
    return outcomes


class MallocInfo(ctypes.Structure):
    NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in NAMES.split())


mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = MallocInfo


def holdings():
    sys._clear_type_cache()
    gc.collect()
    return {
        "heap": mallinfo().uordblks + mallinfo().hblkhd,
        "mapped": mapped_bytes(),
        "objects": sys.getallocatedblocks(),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


def leaks(job, folder, calls=20):
    """What grows in each of three rounds. A cache that fills, or a table that doubles, does not."""
    history = []
    for _ in range(4):
        job(600, folder)(n_jobs=3)
        small = job(30, folder)
        for _ in range(calls):
            small(n_jobs=3)
        history.append(holdings())
        gc.freeze()  # which makes the next collection quick
    least = {kind: int(np.diff([held[kind] for held in history]).min()) for kind in history[0]}
    # Half the least that the calls could leak. The heap's holes make it creep, but not by a buffer.
    noise = {"objects": calls / 2, "heap": 16 * calls, "mapped": 2**21}
    return {kind: size for kind, size in least.items() if size > noise.get(kind, 0)}


def failing(rows, folder):
    X, y = blobs(rows, spread=0.1)
    mistakes = [
        lambda: LinearSVC().fit(X * np.nan, y),
        lambda: LinearSVC(C=np.inf).fit(X[:, :1], y),
        lambda: SVC(C=np.inf).fit(X * 0, y),
        lambda: TfidfVectorizer().fit(["a text"] * rows + [object()]),
        lambda: read_svmlight(BytesIO(b"1 1:1\n" * rows + b"1 x")),
        lambda: load(__file__),
    ]

    def call(n_jobs):
        for mistake in mistakes:
            with pytest.raises((ValueError, TypeError)):
                mistake()

    return call


def interrupted(rows, folder):
    def call(n_jobs):
        for make in (CLASSIFIERS["ranking"], partial(SVC, kernel="poly", degree=1)):
            model, X, y = slow_fit(make, n_jobs=n_jobs)
            interrupt_within("train", partial(model.fit, X, y))

    return call if rows > 100 else lambda n_jobs: None


MISHAPS = {"failing": failing, "interrupted": interrupted}
