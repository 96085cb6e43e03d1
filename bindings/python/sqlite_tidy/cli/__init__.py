"""The `sqlite-tidy` command. It calls the extension's SQL functions and prints what they return."""

import io
import sys
from contextlib import suppress

from sqlite_tidy.cli.advice import runnable
from sqlite_tidy.cli.arguments import parse
from sqlite_tidy.cli.status import Exit, Failure, catch_stop_signals
from sqlite_tidy.cli.terminal import OutputClosedError, complain, print_json
from sqlite_tidy.client import TidyError


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = None
    try:
        args = parse(argv)
        catch_stop_signals()
        return int(args.run(args))
    except (TidyError, OSError) as error:
        if not isinstance(error, OutputClosedError):
            complain(*(runnable(str(error), args) if args else (str(error), [])))
        if "--json" in argv:
            with suppress(Failure):
                print_json({"error": str(error), "code": error.code if isinstance(error, TidyError) else "io"})
        return error.status if isinstance(error, Failure) else Exit.FAILED
