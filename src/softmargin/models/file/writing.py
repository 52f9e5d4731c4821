"""The top record of a model file, whoever writes it."""

import os
from collections.abc import Callable
from typing import Any

from softmargin.models.file.container import Fields, write_container
from softmargin.models.file.record import Record
from softmargin.models.file.values import parameters_record


def write_model(
    path: str | os.PathLike[str],
    kind: str,
    parameters: dict[str, Any],
    state: Fields,
    read: Callable[[Record], object],
) -> None:
    """A record that `read` refuses must not replace a file that loads."""
    fields = {"kind": kind, "parameters": parameters_record(parameters), **state}
    write_container(path, fields, check=lambda: read(Record(fields)))
