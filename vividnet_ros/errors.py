"""The exceptions that bad input raises, and the statuses that service replies carry."""

from enum import IntEnum


class Status(IntEnum):
    """The outcome of a request: success, or why it failed. The numbers are those of `msg/Status.msg`."""

    OK = 0
    INVALID = 1
    UNKNOWN_OBJECT = 2
    STALE = 3
    OVER_LIMIT = 4
    BUSY = 5
    TIMED_OUT = 6
    NODE_MISSING = 7
    TRUNCATED = 8
    FAILED = 9
    AMBIGUOUS = 10


class VividNetError(Exception):
    """An error whose message is fit to show to the user. `status` says what kind of failure it is."""

    def __init__(self, message: str, status: Status = Status.INVALID) -> None:
        super().__init__(message)
        self.status = status


class NamedError(VividNetError):
    """An error caused by one `word` of a query. `at` is the word's position in the query's text, if that is known.

    The message is the `cause`, followed by any `advice`.
    """

    def __init__(
        self, cause: str, word: str, status: Status = Status.INVALID, at: int | None = None, advice: str = ""
    ) -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause, status)
        self.cause, self.word, self.at = cause, word, at
