"""`sqlite-tidy mcp`: serves one database to an MCP client, over standard input and output."""

import signal
from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.extras import importing_extra
from sqlite_tidy.cli.status import Exit
from sqlite_tidy.serving import Source


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-writes", action="store_true", help="also offer clean, retire, restore, decide and undo"
    )


def run(args: Namespace) -> Exit:
    with importing_extra("mcp"):
        from sqlite_tidy.mcp_server.server import Server

    source = Source(args.database, args.timeout, args.load)
    source.check()
    # The server blocks on its input, where it would never see a note to stop. A batch that is cut short rolls back.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    Server(source, allows_writes=args.allow_writes).run("stdio")
    return Exit.OK
