"""Asking all the shards a question, where they lie, and adding up their answers."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial, reduce
from operator import add
from typing import Any

from distributed import Future, get_worker

from softmargin.dask.shard import Anchors, Answer, Problem, Question, Shard
from softmargin.system.threads import Pool
from softmargin.training.blockwise.quasi_newton import Moments

ATTEMPTS = 5
FAN_IN = 4  # of the tree that adds up the workers' answers


class Rounds:
    """Dask remakes a dead worker's shards from their source. Its anchors start again from 0."""

    def __init__(self, client: Any, shards: "list[Future[Shard]]") -> None:
        self._client, self._shards = client, shards
        self._anchors: list[Future[Anchors] | Anchors] = [{}] * len(shards)

    def moments(self, problem: Problem) -> Moments:
        total: Moments = self._total(Shard.moments, problem).result()
        return total

    def ask(self, question: Question, on_lost_anchors: Callable[[], None]) -> Answer:
        for _ in range(ATTEMPTS):
            try:
                return self._ask(question)
            except (CancelledError, OSError) as error:
                # Dask cannot remake the questions, nor so the anchors that follow from them.
                failure = error
                self._anchors = [{}] * len(self._shards)
                on_lost_anchors()
        raise OSError(
            f"A round of training failed {ATTEMPTS} times, because workers or their rows were "
            f"lost. Scattered rows cannot be remade, as those read from files can. {failure}"
        ) from failure

    def _ask(self, question: Question) -> Answer:
        [sent] = self._client.scatter([question], hash=False)
        if any(question.moves_anchors):
            self._anchors = [
                self._client.submit(Shard.moved_anchors, shard, sent, anchors, pure=False)
                for shard, anchors in zip(self._shards, self._anchors, strict=True)
            ]
        answer: Answer = self._total(Shard.answer, sent, self._anchors).result()
        return answer

    def _total(self, method: Callable[..., Any], question: Any, *by_shard: list[Any]) -> Any:
        """A worker adds up its own shards, so that the traffic grows only with the workers."""
        holders = self._client.who_has(self._shards)
        sums, by_worker = [], defaultdict(list)
        submit = partial(self._client.submit, _add_calls, method, pure=False)
        for shard, *others in zip(self._shards, *by_shard, strict=True):
            if workers := holders.get(shard.key):
                by_worker[min(workers)].append([shard, question, *others])
            else:  # It is being remade, and the task will follow it.
                sums.append(submit([[shard, question, *others]]))
        for worker, calls in by_worker.items():
            sums.append(submit(calls, workers=worker, allow_other_workers=True))
        while len(sums) > 1:
            groups = (sums[at : at + FAN_IN] for at in range(0, len(sums), FAN_IN))
            sums = [self._client.submit(reduce, add, group, pure=False) for group in groups]
        return sums[0]


def _add_calls(method: Callable[..., Any], calls: list[list[Any]]) -> Any:
    with Pool(get_worker().state.nthreads) as pool:
        return reduce(add, pool.map(lambda arguments: method(*arguments), calls))
