"""Shares of a fit or a search, as tasks on Dask's workers. Each worker holds all of X."""

import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import cycle
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

from dask.base import tokenize
from distributed import Client, get_worker
from sklearn import config_context, get_config

from softmargin._core.arguments import Matrix, Supervision
from softmargin.dask.connection import connected
from softmargin.dask.failures import explaining_deaths, workers_lost
from softmargin.training.cluster import CLUSTER

ATTEMPTS = 3  # at sending data whose every copy was lost
PATIENCE = 60  # seconds, for a first worker to join
POLL_SECONDS = 0.2

# A share takes all of its worker's threads, and its warnings are caught for the whole process.
_ONE_SHARE_AT_A_TIME = Lock()


@contextmanager
def spread(client: Client | str) -> Iterator[None]:
    """Within this block, fits and searches divide their work among a cluster's workers.

    A classifier spreads its classes or pairs, and ``PathSearchCV`` its folds and grid points.
    X must fit on each worker. The results are those of a local run.

    Parameters
    ----------
    client : distributed.Client or str
        A client, or the address of a scheduler.
    """
    with connected(client) as cluster:
        token = CLUSTER.set(Workers(cluster))
        try:
            yield
        finally:
            CLUSTER.reset(token)


class Workers:
    """Keeps the latest data on the workers, since tuning fits the same X many times.

    A search sends X as the caller gave it, and its refit a checked matrix. One of each is kept.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._lock = Lock()
        self._sent: dict[bool, tuple[str, Any]] = {}  # a token of the content, and a future

    def run[Data, Result](
        self,
        work: Callable[[Data, Supervision], Result],
        data: Data,
        max_shares: int,
        supervision: Supervision,
    ) -> list[Result]:
        """Dask runs a dead worker's share elsewhere, unless no copy of the data is left."""
        deadline = time.monotonic() + supervision.seconds
        count = min(len(self._addresses()), max_shares)
        results: dict[int, Result] = {}
        for _ in range(ATTEMPTS):
            addresses = self._addresses()
            try:
                sent = self._send(data)
                [plan] = self._client.scatter([work], broadcast=True, hash=False)
            except OSError:  # A worker died as the data came.
                continue
            seconds = deadline - time.monotonic()
            tasks = {
                share: self._client.submit(
                    _run_share,
                    plan,
                    sent,
                    Supervision(seconds=seconds, share=share, shares=count),
                    get_config(),
                    workers=worker,
                    allow_other_workers=True,
                    pure=False,
                )
                for share, worker in zip(range(count), cycle(addresses))
                if share not in results
            }
            try:
                with explaining_deaths():
                    results.update(_as_finished(tasks, supervision))
            finally:
                self._client.cancel(list(tasks.values()))
            if len(results) == count:
                return [results[share] for share in range(count)]
            self._sent = {}
        raise workers_lost(f"the data was lost with them {ATTEMPTS} times")

    def _addresses(self) -> list[str]:
        try:
            self._client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise TimeoutError(
                f"No worker joined within {PATIENCE} s. Start one with "
                f"`dask worker {self._client.scheduler.address}`. If workers died, see their logs."
            ) from None
        return sorted(self._client.nthreads())

    def _send(self, data: object) -> Any:
        # By content, since the caller may have changed X in place.
        token, is_checked = tokenize(data), isinstance(data, Matrix)
        with self._lock:
            kept, sent = self._sent.pop(is_checked, (None, None))
            if kept != token:
                del sent  # which frees the workers' memory first
                [sent] = self._client.scatter([data], broadcast=True, hash=False)
            self._sent[is_checked] = token, sent
            return sent


def _as_finished(tasks: dict[int, Any], supervision: Supervision) -> Iterator[tuple[int, Any]]:
    """Passes over the shares that were lost with their data, and repeats the others' warnings."""
    finished: SimpleQueue[int] = SimpleQueue()
    for share, task in tasks.items():
        task.add_done_callback(lambda _, share=share: finished.put(share))
    done = 0
    while done < len(tasks):
        if supervision.on_progress:
            supervision.on_progress(done / len(tasks))
        with suppress(Empty, CancelledError):
            share = finished.get(timeout=POLL_SECONDS)
            done += 1
            result, caught = tasks[share].result()
            for warning in caught:
                warnings.warn(warning, stacklevel=1)
            yield share, result


def _run_share[Data, Result](
    work: Callable[[Data, Supervision], Result],
    data: Data,
    limits: Supervision,
    config: dict[str, Any],
) -> tuple[Result, list[Any]]:
    worker: Any = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled(done: float) -> None:
        if task.state == "cancelled":
            raise CancelledError

    with (
        _ONE_SHARE_AT_A_TIME,
        config_context(**config),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        own = limits._replace(threads=worker.state.nthreads, on_progress=stop_if_cancelled)
        return work(data, own), [warning.message for warning in caught or ()]
