"""Runs a command on a pseudo-terminal, as a person would."""

import os
import select
import subprocess


class Terminal:
    def __init__(self, *command: str) -> None:
        self.ours, theirs = os.openpty()
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.unread = b""

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_error: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.ours)

    def read(self, until: str) -> str:
        """What was printed since the last read, up to and with this text."""
        while until.encode() not in self.unread:
            assert select.select([self.ours], [], [], 120)[0], self.unread
            try:
                more = os.read(self.ours, 4096)
            except OSError:
                more = b""
            assert more, f"it ended without saying {until}: {self.unread.decode()}"
            self.unread += more
        before, _, self.unread = self.unread.partition(until.encode())
        return before.decode() + until

    def type(self, line: str) -> None:
        os.write(self.ours, f"{line}\n".encode())

    def answer(self, question: str, line: str) -> str:
        printed = self.read(question)
        self.type(line)
        return printed

    def wait(self) -> int:
        return self.process.wait(120)
