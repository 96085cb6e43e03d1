"""The `sqlite-tidy` command. It calls the extension's SQL functions and prints what they return."""

import io
import json
import os
import sys

from sqlite_tidy.cli.arguments import parse
from sqlite_tidy.cli.status import Exit, Failure, catch_stop_signals
from sqlite_tidy.cli.terminal import complain


def main(argv: list[str] | None = None) -> int:
    args = parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    catch_stop_signals()
    try:
        return int(args.run(args))
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FAILED
    except (Failure, OSError) as error:
        complain(str(error))
        if args.json:
            print(json.dumps({"error": str(error)}))
        return error.status if isinstance(error, Failure) else Exit.FAILED
