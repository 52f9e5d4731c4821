"""Threads, time limit and progress bar of one fit."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from softmargin._core.arguments import Supervision


@dataclass(frozen=True)
class Supervisor:
    threads: int
    max_time: float | None = None
    verbose: bool = False
    started: float = field(default_factory=time.monotonic)

    @contextmanager
    def watching(self, title: str) -> Iterator[Supervision]:
        """Supervise one native call, which gets the time that is left."""
        limit = math.inf if self.max_time is None else self.max_time
        seconds = limit - (time.monotonic() - self.started)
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
