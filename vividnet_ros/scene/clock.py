"""Calendar time: when a frame was taken, as opposed to its stamp, which may count from anything."""

from contextlib import suppress
from datetime import date, datetime, time
from numbers import Real

from vividnet_ros.errors import NamedError

# A stamp from this one on is a calendar time itself. It is in September 2001, and no file or simulation runs so long.
FIRST_CALENDAR_STAMP_NS = 10**18
# The limits of a calendar time, in seconds since 1970. Its nanoseconds must fit in 64 bits.
_MIN_CLOCK_S, _MAX_CLOCK_S = 86_400.0, 9e9


def clock_of(given: str | datetime | float) -> float:
    """Returns a calendar time in seconds since 1970.

    Text is an ISO 8601 date, a date and a time, or a time of today. With no offset, it is this machine's local time.
    """
    seconds: object = given
    with suppress(ValueError, OverflowError, OSError):
        moment = _parsed(given) if isinstance(given, str) else given
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    if not (isinstance(seconds, Real) and _MIN_CLOCK_S <= float(seconds) <= _MAX_CLOCK_S):
        advice = "Write it as 2026-03-01 09:00+00:00, as 2026-03-01, or as 09:00 for today"
        raise NamedError(f"{given!r:.60} is not a calendar time after 1970", str(given), advice=advice)
    return float(seconds)


def clock_text(seconds: float) -> str:
    """Returns a calendar time as local time with its offset, to the second."""
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds")


def _parsed(text: str) -> datetime:
    # Python 3.10 reads no Z, and no version reads an hour of one digit.
    text = text.strip().upper().replace("Z", "+00:00")
    *day, hour = text.partition(":")[0].replace("T", " ").split() or [""]
    text = " ".join((*day, f"{hour:0>2}")) + "".join(text.partition(":")[1:])
    if ":" in text and not day:
        return datetime.combine(date.today(), time.fromisoformat(text))
    return datetime.fromisoformat(text)
