"""`sqlite-tidy review`: serves the review page until Ctrl-C."""

import socket
import sys
import threading
import webbrowser
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from sqlite_tidy.cli.extras import importing_extra
from sqlite_tidy.cli.status import Exit, Failure, is_stopping
from sqlite_tidy.cli.terminal import print_json, printable, say
from sqlite_tidy.serving import Source

LOOPBACK = "127.0.0.1"
# A browser keeps the decisions that are not yet applied for each port, so the same one finds them after a restart.
USUAL_PORT = 8439


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError("give a port from 1 to 65535, or 0 for any free one")
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--read-only", action="store_true", help="look and preview, but offer no writes")
    add("--port", type=port_number, metavar="N", help=f"default: {USUAL_PORT}, or any free one if that is taken")
    add("--no-browser", action="store_true", help="print the address without opening it")


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise Failure(f"cannot listen on port {port}: {error.strerror}; give another --port") from error


def run(args: Namespace) -> Exit:
    with importing_extra("review"):
        from sqlite_tidy.page.app import Page

    source = Source(args.database, args.timeout, args.load)
    source.check()
    with listen(args.port) as listener:
        page = Page(source, listener, read_only=args.read_only)
        if args.json:
            print_json({"url": page.url})
        else:
            say(f"Reviewing {printable(str(args.database))} at {page.url}")
            say("Press Ctrl-C to stop.")
        if sys.stdout.isatty() and not args.no_browser:
            threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
        if not is_stopping():
            page.serve()
    return Exit.OK
