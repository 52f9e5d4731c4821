"""Threads, cluster, time limit and progress bar of one fit."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from softmargin._core.arguments import Supervision
from softmargin.training.cluster import CLUSTER, Cluster


@dataclass(frozen=True)
class Supervisor:
    threads: int
    max_time: float | None = None
    verbose: bool = False
    started: float = field(default_factory=time.monotonic)
    cluster: Cluster | None = field(default_factory=CLUSTER.get)

    def for_stage(self, fraction: float) -> Supervisor:
        """For a stage that may take this fraction of the time that is left."""
        return replace(self, max_time=fraction * self._seconds_left(), started=time.monotonic())

    @property
    def is_out_of_time(self) -> bool:
        return self._seconds_left() <= 0

    def _seconds_left(self) -> float:
        limit = math.inf if self.max_time is None else self.max_time
        return limit - (time.monotonic() - self.started)

    @contextmanager
    def watching(self, title: str) -> Iterator[Supervision]:
        """Supervise one native call, which gets the time that is left."""
        seconds = self._seconds_left()
        if not self.verbose:
            yield Supervision(self.threads, seconds)
            return

        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bar:
            task = bar.add_task(title, total=1)
            yield Supervision(
                self.threads, seconds, lambda done: bar.update(task, completed=done, refresh=True)
            )
            bar.update(task, completed=1)
