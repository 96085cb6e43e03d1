"""`sqlite-tidy triage`: polls a log, and keeps the output files up with the state database."""

import itertools
import os
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sqlite_tidy.cli import feeds, privacy, snapshots
from sqlite_tidy.cli.database import Database, Row, is_same_file
from sqlite_tidy.cli.flags import file_path, json_object, seconds
from sqlite_tidy.cli.status import Exit, Failure, is_stopping
from sqlite_tidy.cli.terminal import OutputClosedError, complain, counted, print_json, say

DATABASE_HEADER = b"SQLite format 3\0"
ALIASES = "CHITRA_OPERATOR_ALIASES"
OUTPUTS = [*feeds.FORMATS, *snapshots.KINDS]
PATHS = [
    ("events_log", "CHITRA_TRIAGE_EVENTS_LOG", "the log of `<time> <lane> <text>` lines, or of JSON lines"),
    ("state_file", "CHITRA_TRIAGE_STATE_FILE", "the SQLite database that keeps the state; made if missing"),
    ("triage_log", "CHITRA_TRIAGE_LOG", "gets each change as a line of JSON"),
    ("queue_file", "CHITRA_TRIAGE_QUEUE_FILE", "gets each change as tab-separated values"),
    ("flags_file", "CHITRA_TRIAGE_FLAGS_FILE", "gets a line for each alert and idle lane"),
    ("stats_file", "CHITRA_TRIAGE_STATS_FILE", "holds the counts, as JSON"),
    ("alert_state_file", "CHITRA_TRIAGE_ALERT_STATE_FILE", "holds a copy of the alert state, as JSON"),
]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    for name, variable, meaning in PATHS:
        default = os.environ.get(variable) or None
        is_required = default is None and name not in OUTPUTS
        meaning += f" (or set {variable})"
        add(flag(name), type=file_path, metavar="FILE", default=default, required=is_required, help=meaning)
    add("--poll-seconds", type=seconds, default=2.0, metavar="N", help="pause between polls (default: 2)")
    add("--once", action="store_true", help="poll once and exit")
    add("--mask", action="store_true", help="ignore counters, ids and times when comparing lines and alerts")
    add("--year", metavar="YEAR", help="read syslog times, as of this year; or auto, for the past twelve months")
    meaning = f"options of triage_poll; the names in {ALIASES} join its operators"
    add("--options", type=json_object, default={}, metavar="JSON", help=meaning)


def options_of(args: Namespace) -> Row:
    """A flag overrides --options. The extension checks the values."""
    options = dict(args.options)
    if args.mask:
        options["mask"] = True
    if args.year is not None:
        options["year"] = args.year
    if aliases := os.environ.get(ALIASES):
        given = options.get("operators") or []
        options["operators"] = [*(given if isinstance(given, list) else [given]), *aliases.split(",")]
    return options


def start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(len(DATABASE_HEADER))


def check_paths(paths: dict[str, Path]) -> None:
    """Runs before the database opens, since closing a file drops this process's locks on it."""
    for (name, path), (other_name, other) in itertools.combinations(paths.items(), 2):
        if is_same_file(path, other) and (path.is_file() or not path.exists()):
            raise Failure(f"{flag(name)} and {flag(other_name)} are both {path}; give each its own file", Exit.USAGE)
    state = paths["state_file"]
    if start_of(state) not in (b"", DATABASE_HEADER):
        raise Failure(
            f"{state} is not a SQLite database, so it was left alone; if it is a JSON state file, "
            f"give --state-file a new path such as {state.with_suffix('.sqlite')}"
        )
    for name in OUTPUTS:
        if name in paths and start_of(paths[name]) == DATABASE_HEADER:
            raise Failure(f"{flag(name)} is a database, {paths[name]}; give it a file of its own", Exit.USAGE)
    for name in ["state_file", *snapshots.KINDS]:
        if name in paths and paths[name].exists() and not paths[name].is_file():
            raise Failure(f"{flag(name)} must be a regular file, and {paths[name]} is not", Exit.USAGE)


def run(args: Namespace) -> Exit:
    paths = {name: path for name in ["events_log", "state_file", *OUTPUTS] if (path := getattr(args, name))}
    check_paths(paths)
    for name in paths.keys() - {"events_log"}:
        paths[name].parent.mkdir(parents=True, exist_ok=True)
    keep_private(paths)
    with Database(args.state_file, args, writes=True, may_create=True) as db:
        try:
            Poller(db, args, paths).run()
        except Failure as failure:
            # A signal is how a service is meant to end. The poll that it cut short is read again next time.
            if failure.status != Exit.INTERRUPTED or args.once:
                raise
    return Exit.OK


def keep_private(paths: dict[str, Path]) -> None:
    state = [Path(f"{paths['state_file']}{suffix}") for suffix in ("", "-wal", "-shm")]
    privacy.follow(paths["events_log"], [*state, *(paths[name] for name in OUTPUTS if name in paths)])


def with_warnings(report: Row, warnings: list[str]) -> Row:
    """Adds the command's own warnings, keeping `warning_kinds` in step."""
    return {
        **report,
        "warnings": report.get("warnings", []) + warnings,
        "warning_kinds": report.get("warning_kinds", []) + ["log"] * len(warnings),
    }


class Poller:
    def __init__(self, db: Database, args: Namespace, paths: dict[str, Path]) -> None:
        self.db, self.args, self.paths, self.options = db, args, paths, options_of(args)
        # With no lines, this installs the tables, and fails now on a bad option or rule.
        db.call("Starting", "triage_feed", "", self.options)
        self.outputs: list[feeds.Feed | snapshots.Snapshot] = [
            *(feeds.Feed(db, name, paths[name]) for name in feeds.FORMATS if name in paths),
            *(snapshots.Snapshot(db, name, paths[name]) for name in snapshots.KINDS if name in paths),
        ]
        self.troubles: list[str] = []

    def run(self) -> None:
        if self.args.once:
            report = self.poll()
            if unwritten := self.write_outputs():
                raise Failure(f"{'; '.join(unwritten)}; the next run writes what is due")
            if size := report.get("unfinished_bytes"):
                unread = f"the last line of {self.args.events_log} ({counted(size, 'byte')}) has no line end"
                report = with_warnings(report, [f"{unread}, or is in an unfinished traceback; a later run reads it"])
            self.tell(report)
        while not self.args.once and not is_stopping():
            try:
                report = self.poll()
                self.tell(with_warnings(report, self.write_outputs()))
            except OutputClosedError:
                raise
            except Failure as error:
                # Nothing is lost while the lock, the rule or the disk is put right.
                if not is_stopping():
                    self.tell({"warnings": [f"{error}; polling goes on"]})
            wake_at = time.monotonic() + self.args.poll_seconds
            while not is_stopping() and (left := wake_at - time.monotonic()) > 0:
                time.sleep(min(left, 0.1))

    def poll(self) -> Row:
        keep_private(self.paths)
        return self.db.call("Reading the log", "triage_poll", str(self.args.events_log), self.options)

    def write_outputs(self) -> list[str]:
        """Returns what failed. One file's trouble does not hold up the others."""
        unwritten = []
        for output in self.outputs:
            try:
                output.refresh()
            except OSError as error:
                unwritten.append(f"cannot write {output.path}: {error.strerror}")
        return unwritten

    def tell(self, report: Row) -> None:
        """A lasting trouble is told once, and an empty poll not at all."""
        troubles = report.get("warnings", [])
        for trouble in troubles:
            if trouble not in self.troubles:
                complain(f"warning: {trouble}")
        self.troubles = troubles
        for sample in report.get("malformed_sample", []):
            complain(f"malformed line ({sample['why']}): {sample['line']}")
        if not (self.args.once or report.get("lines")):
            return
        if self.args.json:
            print_json(report)
        else:
            counts = [(report["lines"], "line"), (report["emitted"], "change"), (report["alerts"], "alert")]
            say(", ".join([*itertools.starmap(counted, counts), f"{report['malformed']:,} malformed"]))
