"""How many cores and how much memory this process may use."""

import ctypes
import math
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath

MEMBERSHIPS = Path("/proc/self/cgroup")
CONTROL_GROUPS = Path("/sys/fs/cgroup")
# Above memory.high the kernel does not end a process, but slows it almost to a stop.
MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")
FEW_COLUMNS = 2**20
ADDRESSES_IN_USE = 0.6  # of new ones. Each thread reserves a stack and a heap.

_chosen_limits: list[float] = []


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every allowed core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), 1024)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(requested) if requested.isdecimal() else 0
    allowed = math.ceil(min(cores or 1, cpu_quota(), limit or math.inf))
    return max(1, allowed + 1 + int(n_jobs or -1))


@cache
def cpu_quota() -> float:
    """The container's quota of processor time, in cores."""
    quotas = [
        _numbers(group / "cpu.max")
        or _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        for group in _control_groups("cpu")
    ]
    return min((quota[0] / quota[1] for quota in quotas if len(quota) == 2), default=math.inf)


def memory_limit() -> int:
    """The machine's memory in bytes, or less where a container, `ulimit -v` or the user says so."""
    return int(min(system_memory_limit(), *_chosen_limits, math.inf))


@contextmanager
def limiting_memory(limit: float | None) -> Iterator[None]:
    """Have the whole process plan for no more than so many bytes."""
    _chosen_limits.append(int(limit) if limit else math.inf)
    try:
        yield
    finally:
        _chosen_limits.pop()


def is_limit_chosen() -> bool:
    """Whether the user's limit is the one that binds."""
    return min(_chosen_limits, default=math.inf) <= resident_limit()


def resident_limit() -> float:
    """What `memory_limit` leaves for data. `ulimit -v` also counts addresses that hold none."""
    return min(memory_limit(), (_address_limit() - _idle_addresses()) * ADDRESSES_IN_USE)


def limit_that_leaves(resident: float) -> float:
    is_of_addresses = resident_limit() < memory_limit()
    return resident / ADDRESSES_IN_USE + _idle_addresses() if is_of_addresses else resident


@cache
def system_memory_limit() -> int:
    limits = [_physical_memory(), _address_limit()]
    for group in _control_groups("memory"):
        for name in MEMORY_LIMITS:
            limits += _numbers(group / name)
    return int(min(limits))


def _address_limit() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


@cache
def _idle_addresses() -> int:
    """Those of libraries and stacks, as they were at first."""
    mapped, resident, *_ = _numbers(Path("/proc/self/statm")) or (0, 0)
    return (mapped - resident) * mmap.PAGESIZE


def check_width(name: str, columns: int, bytes_each: int) -> None:
    """Refuse tables by column that cannot fit, as one stray index in sparse data asks for."""
    if columns > FEW_COLUMNS and (need := columns * bytes_each) > memory_limit():
        raise ValueError(
            f"{name} has {columns:,} columns, which need {need / 1e9:,.1f} GB however few are in "
            f"use, but this process may use {memory_limit() / 1e9:,.1f} GB. Number the columns "
            "without gaps, or hash them into fewer."
        )


def _physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX starts with its own size.
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's control groups, of either version, and their ancestors."""
    for line in _text(MEMBERSHIPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            mount = CONTROL_GROUPS / controller if controllers else CONTROL_GROUPS
            yield from (mount / folder for folder in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    """A file's numbers, less the "max" or -1 that stands for no limit."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
