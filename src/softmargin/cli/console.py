"""Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from softmargin.cli.wording import with_options
from softmargin.io.tables.writing import json_ready
from softmargin.selection.rendering import TextTable, as_text, label_text

MAX_LISTED = 8


def say(*messages: str) -> None:
    for message in messages:
        lines = (
            line and label_text(line, width=2000) for line in with_options(message).split("\n")
        )
        print(*lines, sep="\n", file=sys.stderr)


def listed(names: list[Any]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(map(str, names[:MAX_LISTED])) + more


def facts_table(title: str, facts: dict[str, Any]) -> TextTable:
    return TextTable(
        title, "<<", [], [[name, label_text(fact, 400)] for name, fact in facts.items()]
    )


def settings_text(settings: dict[str, Any]) -> str:
    spelt = {name: f"{v:.4g}" if isinstance(v, float) else v for name, v in settings.items()}
    return ", ".join(f"{name}={value}" for name, value in spelt.items())


def print_tables(*tables: TextTable) -> None:
    print(as_text([table for table in tables if table.rows]))


def print_json(result: dict[str, Any]) -> None:
    if "notes" in result:
        result = result | {"notes": list(map(with_options, result["notes"]))}
    print(json.dumps(json_ready(result), indent=2, default=str))


def invite_typing() -> bool:
    """Say why nothing happens, if standard input is a keyboard. Returns whether it is."""
    if is_typed := sys.stdin.isatty():
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        say(f"Reading from the keyboard. End with {keys}.")
    return is_typed


def is_watched() -> bool:
    return sys.stderr.isatty()


@contextmanager
def progress(title: str, *, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """A bar on a terminal only. Call what it yields with the state of the work."""
    if not (shown and is_watched()):
        yield lambda state: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (title, BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda state: bar.update(task, description=state)


@contextmanager
def counter(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar for a stage that may not come, from the first count of rows to the last."""
    with ExitStack() as stack:
        updates: list[Callable[[str], None]] = []

        def count(rows: int) -> None:
            updates[:] = updates or [stack.enter_context(progress(title))]
            updates[0](f"{rows:,} of {total:,} rows")
            if rows >= total:
                stack.close()

        yield count
