"""Running several fits at once, each on a part of the threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Event

from softmargin._core.arguments import Supervision
from softmargin.system.threads import Pool
from softmargin.training.supervision import Supervisor


@dataclass(frozen=True)
class _Follower(Supervisor):
    """Only the main thread hears Ctrl-C, so fits on the others watch for its word."""

    cancelled: Event = field(default_factory=Event)

    @contextmanager
    def watching(self, title: str) -> Iterator[Supervision]:
        with super().watching(title) as supervision:
            yield supervision._replace(on_progress=self._check)

    def _check(self, done: float) -> None:
        if self.cancelled.is_set():
            raise CancelledError


def side_by_side[Result](
    fits: Sequence[Callable[[Supervisor], Result]], threads: int, timed: Supervisor | None = None
) -> list[Result]:
    """Run the fits at once, dividing the threads. A lone machine could not use them all."""
    supervisor = _Follower(math.ceil(threads / len(fits)))
    if timed:
        supervisor = replace(supervisor, max_time=timed.max_time, started=timed.started)
    with Pool(len(fits)) as pool:
        try:
            others = [pool.submit(fit, supervisor) for fit in fits[1:]]
            return [fits[0](supervisor), *(other.result() for other in others)]
        finally:
            supervisor.cancelled.set()
