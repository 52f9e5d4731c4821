"""What the caller hears when workers keep dying."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from distributed import KilledWorker


def workers_lost(detail: str) -> OSError:
    return OSError(
        f"Workers died and the work could not be finished: {detail}. The likely cause is too "
        "little memory on a worker. See the workers' logs."
    )


@contextmanager
def explaining_deaths() -> Iterator[None]:
    """Dask's own errors name only a task's key."""
    try:
        yield
    except KilledWorker as error:
        where = error.last_worker.address
        raise workers_lost(f"one task ended every worker that ran it, last {where}") from error
    except CancelledError as error:
        raise workers_lost("they held rows that cannot be remade") from error
