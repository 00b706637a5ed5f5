"""What the commands share: how they end, and how users' text is printed."""

import contextlib
import functools
import itertools
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from facedetect.errors import InputError, describe
from facedetect.version import __version__

INTERRUPTED = 130  # as a shell reports death by SIGINT, SIGPIPE and SIGTERM
PIPE_CLOSED = 141
TERMINATED = 143

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Main(Protocol):
    def __call__(self, argv: Sequence[str] | None = None) -> int: ...


def command(main: Callable[..., int]) -> Main:
    """Make ``main(argv)`` end cleanly: one line and status 1 for bad input, no noise for Ctrl-C or a closed pipe.

    A warning is one line too. Every command also answers `--version`.
    """

    @functools.wraps(main)
    def run(argv: Sequence[str] | None = None) -> int:
        _replace_closed_streams()
        try:
            with _unwinding_on_kill(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: print(error_line(str(message)), file=sys.stderr)
                status = _print_version() if _asks_for_version(argv) else main(argv)
            sys.stdout.flush()
            return status
        except KeyboardInterrupt:
            return INTERRUPTED
        except BrokenPipeError:
            # Python flushes stdout again on exit, which would complain of the same pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except (InputError, OSError, MemoryError) as error:
            print(error_line(describe(error)), file=sys.stderr)
            return 1

    return run


def _asks_for_version(argv: Sequence[str] | None) -> bool:
    """After `--`, it would be the name of a file."""
    return "--version" in itertools.takewhile(lambda word: word != "--", sys.argv[1:] if argv is None else argv)


def _print_version() -> int:
    print(f"facedetect {__version__}")
    return 0


def _replace_closed_streams() -> None:
    """A service may be started without them. The null device also keeps an output file from taking their numbers."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


@contextlib.contextmanager
def _unwinding_on_kill() -> Iterator[None]:
    """Make SIGTERM an exception, as Ctrl-C is, so that unfinished outputs are removed."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def error_line(message: str) -> str:
    """`message` as one line that starts with the name of the command."""
    return f"{Path(sys.argv[0]).name}: {printable(message)}"


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes escaped, so that it cannot break a line or a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def csv_text(text: str) -> str:
    """`text` for a CSV cell, with an apostrophe in front if a spreadsheet would otherwise run it as a formula.

    Text that starts with an apostrophe gets one too, so removing one always gives the text back.
    """
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r", "\n", "'")) else text
