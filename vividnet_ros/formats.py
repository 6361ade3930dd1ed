"""Version numbers and migrations for the JSON documents that are stored or published.

A document is migrated in memory each time it is read. Its file changes only at the next save, which is atomic (see
`files.py`), so a kill at any moment leaves a whole file in the old format or in the new one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vividnet_ros.errors import VividNetError

Document = dict[str, Any]


class NewerFormatError(VividNetError):
    """The data was written by a later release, so it is not damaged and must be left as it is."""

    def __init__(self, origin: str, found: int, newest: int) -> None:
        advice = "A newer release wrote it: upgrade vividnet_ros to read it"
        super().__init__(f"{origin} has format {found}, and this version reads up to format {newest}. {advice}")


@dataclass(frozen=True)
class JsonFormat:
    """The versions of one kind of JSON object, whose `format` key holds its version.

    `migrations[0]` turns a document of format 1 into one of format 2, and so on. Appending a migration raises the
    version.
    """

    migrations: Sequence[Callable[[Document], Document]] = ()

    @property
    def version(self) -> int:
        """The format that this release writes."""
        return len(self.migrations) + 1

    def migrated(self, document: Document, origin: str) -> Document:
        """Returns the document in the current format. `origin` names its file or topic in an error."""
        found = document["format"]
        if type(found) is not int or found < 1:
            raise VividNetError(f"its format is {found!r:.40}, which is no version number")
        if found > self.version:
            raise NewerFormatError(origin, found, self.version)
        for migration in self.migrations[found - 1 :]:
            document = migration(document)
        return document | {"format": self.version}


@contextmanager
def reading_document(problem: str, advice: str = "") -> Iterator[None]:
    """Turns the errors that a malformed document causes into one `VividNetError`: the problem, its cause, the advice.

    A `NewerFormatError` passes unchanged, since that document is not malformed.
    """
    try:
        yield
    except NewerFormatError:
        raise
    except (VividNetError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = error if isinstance(error, VividNetError) else repr(error)
        raise VividNetError(f"{problem}: {cause}{advice}") from error
