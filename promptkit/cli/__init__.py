"""The `promptkit` command. Each command parses its flags, calls the library and prints."""

import atexit
import contextlib
import gc
import io
import logging
import os
import sys
from typing import NoReturn

from promptkit.cli.terminal import PlainFormatter, note
from promptkit.errors import PromptkitError

# The hook as most people install it. With no flag to parse, it need not wait for click to load.
_PLAIN_HOOKS = (["hook"], ["hook", "--no-starter"])


def start() -> NoReturn:
    """The process's entry point."""
    # We multiply no large matrices, and starting NumPy's threads is a tenth of a short command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:2] == ["hook"]:
        _main_in_a_hurry()
    main()


def _main_in_a_hurry() -> NoReturn:
    """The hook runs before every prompt and ends in a moment, so freeing objects is all cost."""
    status = 1

    # It runs after the threads have ended, and after the exit functions that come later.
    @atexit.register
    def leave() -> None:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)

    gc.disable()
    try:
        main()
    except SystemExit as stop:
        status = 1 if stop.code else 0
        raise


def main(arguments: list[str] | None = None) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter())
    logging.getLogger("promptkit").addHandler(handler)
    try:
        sys.exit(_run(sys.argv[1:] if arguments is None else arguments))
    finally:
        logging.getLogger("promptkit").removeHandler(handler)


def _run(arguments: list[str]) -> int:
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (PromptkitError, OSError) as error:
        note(f"error: {error}")
        return 1


def _dispatch(arguments: list[str]) -> int:
    if arguments in _PLAIN_HOOKS:
        from promptkit.cli.hook_event import answer_event

        answer_event()
        return 0
    from promptkit.cli.commands import run_command

    return run_command(arguments)
