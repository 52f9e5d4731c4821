"""The `--scheduler` option."""

from contextlib import AbstractContextManager, nullcontext

from softmargin.system.errors import OptionError


def cluster_at(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    try:
        from softmargin.dask import spread
    except ImportError as error:
        raise OptionError(str(error)) from None
    return spread(scheduler)
