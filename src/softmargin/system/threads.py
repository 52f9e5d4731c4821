"""The pool for work that Python divides among threads."""

import mmap
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

ROOM_FOR_A_THREAD = 2**25  # bytes of address space: a stack, and some to spare


class Pool(ThreadPoolExecutor):
    """A thread that cannot start is a `MemoryError`, and an error drops the tasks that wait."""

    def __init__(self, threads: int) -> None:
        self._unstarted = list(range(threads))
        super().__init__(threads, initializer=self._unstarted.pop)

    def submit[**Arguments, Result](
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        try:
            if self._unstarted:
                # Python waits for ever for a thread that got its stack but nothing more.
                mmap.mmap(-1, ROOM_FOR_A_THREAD).close()
            return super().submit(fn, *args, **kwargs)
        except (OSError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "can't start new thread" not in str(error):
                raise
            raise MemoryError("The system has no room for another thread.") from error

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=kind is not None)
