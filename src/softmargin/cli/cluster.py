"""The `--scheduler` option."""

from contextlib import AbstractContextManager, nullcontext

from softmargin.cli.options import UsageError


def cluster_at(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    try:
        from softmargin.dask import spread
    except ImportError as error:
        raise UsageError(str(error)) from None
    return spread(scheduler)
