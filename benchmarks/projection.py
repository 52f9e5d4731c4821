"""How much sooner a call would end on more cores than this computer has. Linux only.

Another process samples how many threads can run. Work that is done while p can counts 1 / p. Extra
work and spinning count against the result, but memory bandwidth is ignored.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from select import select

INTERVAL = 0.002  # seconds


def projected_speed_up(call, threads):
    """`call` takes the number of threads."""
    alone = cpu_seconds(lambda: call(1))
    command = [sys.executable, __file__, str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sampler:
        sampler.stdout.readline()
        together = cpu_seconds(lambda: call(threads))
        counts = [int(count) for count in sampler.communicate()[0].split() if int(count)]
    work = [min(count, os.process_cpu_count()) for count in counts]
    span = sum(done / min(count, threads) for done, count in zip(work, counts, strict=True))
    return sum(work) / span * alone / together


def cpu_seconds(call):
    started = time.process_time()
    call()
    return time.process_time() - started


def runnable_threads(process):
    count = 0
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(OSError):  # It has ended.
            count += (thread / "stat").read_text().rpartition(") ")[2].startswith("R")
    return count


if __name__ == "__main__":
    print("ready", flush=True)
    samples = []
    while not select([sys.stdin], [], [], INTERVAL)[0]:
        samples.append(runnable_threads(sys.argv[1]))
    print(*samples)
