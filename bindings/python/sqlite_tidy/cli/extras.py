"""Commands whose packages are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlite_tidy.cli.status import Failure


@contextmanager
def importing_extra(name: str) -> Iterator[None]:
    """The extra has the name of the command that needs it."""
    try:
        yield
    except ImportError as error:
        message = f"{name} needs packages that are not installed ({error}); run: pip install 'sqlite-tidy[{name}]'"
        raise Failure(message, code="missing_extra") from error
