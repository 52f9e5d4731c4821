"""Sending a request to all the shards, where they lie, and adding up their results."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial, reduce
from operator import add
from typing import Any

from distributed import Future, get_worker

from softmargin.dask.failures import workers_lost
from softmargin.dask.shard import Multipliers, RoundRequest, RoundResult, Shard, ShardedProblem
from softmargin.system.threads import Pool
from softmargin.training.blockwise.quasi_newton import Moments

ATTEMPTS = 5
FAN_IN = 4  # of the tree that adds up the workers' results


class Rounds:
    """Dask remakes a dead worker's shards from their source. Its multipliers start again from 0."""

    def __init__(self, client: Any, shards: list[Future[Shard]]) -> None:
        self._client, self._shards = client, shards
        self._multipliers: list[Future[Multipliers] | Multipliers] = [{}] * len(shards)

    def moments(self, problem: ShardedProblem) -> Moments:
        total: Moments = self._total(Shard.moments, problem).result()
        return total

    def evaluate(
        self, request: RoundRequest, on_lost_multipliers: Callable[[], None]
    ) -> RoundResult:
        for _ in range(ATTEMPTS):
            try:
                return self._evaluate(request)
            except (CancelledError, OSError) as error:
                # Dask cannot remake the requests, nor so the multipliers that follow from them.
                failure = error
                self._multipliers = [{}] * len(self._shards)
                on_lost_multipliers()
        raise workers_lost(
            f"a round failed {ATTEMPTS} times. Scattered rows cannot be remade, as those read "
            "from files can"
        ) from failure

    def _evaluate(self, request: RoundRequest) -> RoundResult:
        [sent] = self._client.scatter([request], hash=False)
        if any(request.updates_multipliers):
            self._multipliers = [
                self._client.submit(Shard.updated_multipliers, shard, sent, multipliers, pure=False)
                for shard, multipliers in zip(self._shards, self._multipliers, strict=True)
            ]
        result: RoundResult = self._total(Shard.evaluate, sent, self._multipliers).result()
        return result

    def _total(self, method: Callable[..., Any], request: Any, *by_shard: list[Any]) -> Any:
        """A worker adds up its own shards, so that the traffic grows only with the workers."""
        holders = self._client.who_has(self._shards)
        sums, by_worker = [], defaultdict(list)
        submit = partial(self._client.submit, _add_calls, method, pure=False)
        for shard, *others in zip(self._shards, *by_shard, strict=True):
            if workers := holders.get(shard.key):
                by_worker[min(workers)].append([shard, request, *others])
            else:  # It is being remade, and the task will follow it.
                sums.append(submit([[shard, request, *others]]))
        for worker, calls in by_worker.items():
            sums.append(submit(calls, workers=worker, allow_other_workers=True))
        while len(sums) > 1:
            groups = (sums[at : at + FAN_IN] for at in range(0, len(sums), FAN_IN))
            sums = [self._client.submit(reduce, add, group, pure=False) for group in groups]
        return sums[0]


def _add_calls(method: Callable[..., Any], calls: list[list[Any]]) -> Any:
    with Pool(get_worker().state.nthreads) as pool:
        return reduce(add, pool.map(lambda arguments: method(*arguments), calls))
