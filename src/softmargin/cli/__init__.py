"""The `softmargin` command."""

import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper

FAILURE, USAGE, INTERRUPTED, CLOSED_PIPE, TERMINATED = 1, 2, 130, 141, 143


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. A user's mistake gets one message."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _unwinding():
            return _run(arguments)
    except KeyboardInterrupt:
        # Not by `_tell`, whose imports may be the ones that were cut short.
        print("softmargin: interrupted", file=sys.stderr)
        return INTERRUPTED


def _run(arguments: Sequence[str] | None) -> int:
    # These imports take long enough for Ctrl-C to come during them.
    from cyclopts import CycloptsError

    from softmargin.cli.app import app
    from softmargin.system.errors import OptionError

    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = _show_warning
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would complain when it flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except (CycloptsError, OptionError) as error:
        return _tell(f"error: {error}", USAGE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _tell(f"error: {place}{error.strerror or error}", FAILURE)
    except MemoryError as error:
        return _tell(f"error: out of memory. {error}", FAILURE)
    except (ValueError, ModuleNotFoundError) as error:
        return _tell(f"error: {error}", FAILURE)
    return 0


@contextmanager
def _unwinding() -> Iterator[None]:
    """Let Ctrl-C, `kill` and `timeout` end the run as an exception, which removes half a file."""
    endings = {signal.SIGINT: KeyboardInterrupt(), signal.SIGTERM: SystemExit(TERMINATED)}
    received: list[BaseException] = []

    def end(number: int, frame: object) -> None:
        received.append(endings[signal.Signals(number)])
        raise received[-1]

    # A shell starts its background jobs with Ctrl-C ignored.
    heard = [number for number in endings if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, end) for number in heard}
    try:
        yield
    except Exception:
        if received:  # An extension module that was loading reports it as an ImportError.
            raise received[0] from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _show_warning(message: object, *details: object, **named_details: object) -> None:
    _tell(f"warning: {message}")


def _tell(message: str, code: int = 0) -> int:
    from softmargin.cli.console import say

    say(f"softmargin: {message}")
    return code
