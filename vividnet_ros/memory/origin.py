"""A query's origin: the part of memory that its FROM clause selects (7.1.2)."""

from dataclasses import dataclass
from enum import IntEnum

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.model import NANOSECONDS


class From(IntEnum):
    """The kinds of origin. The values match the constants in `msg/Origin.msg`."""

    LATEST = 0
    PERCEIVED = 1
    ALL = 2
    OBSERVATION = 3
    TIMELINE = 4


@dataclass(frozen=True)
class Origin:
    """The observations that a query reads or starts from.

    `number` is the id of the observation or time-line. `source` selects a camera, and is empty for any camera.
    `max_age_ns` limits the age of `latest`, and is 0 for no limit.
    """

    kind: From = From.LATEST
    number: int = 0
    source: str = ""
    max_age_ns: int = 0

    def check_age(self, stamp_ns: int, now_ns: int, what: str = "the latest observation") -> None:
        """Raises a STALE error if the origin is `latest` and the stamp is older than `max_age_ns`."""
        age = now_ns - stamp_ns
        if self.kind is From.LATEST and 0 < self.max_age_ns < age:
            allowed = self.max_age_ns / NANOSECONDS
            raise VividNetError(
                f"{what} is {age / NANOSECONDS:.3f} s old, and at most {allowed:g} s will do",
                Status.STALE,
            )
