"""From what a caller names a cluster by to a client."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from distributed import Client, get_client


def connected(client: Client | str) -> AbstractContextManager[Any]:
    """A client that is opened here is closed at the end of the block. The caller's stays open."""
    if isinstance(client, str):
        return Client(client, set_as_default=False)
    if not isinstance(client, Client):
        raise TypeError(f"Pass a Dask client or a scheduler's address, not {client!r}.")
    return nullcontext(client)


def current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "No Dask client is running. Start one with distributed.Client(), or pass `client`."
        ) from None
