"""Where a query starts (7.1.2)."""

from dataclasses import dataclass
from enum import IntEnum

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.model import NANOSECONDS


class From(IntEnum):
    """The numbers are those of `msg/Origin.msg`."""

    LATEST = 0
    PERCEIVED = 1
    ALL = 2
    OBSERVATION = 3
    TIMELINE = 4


@dataclass(frozen=True)
class Origin:
    """`number` is the observation's or time-line's id. An empty `source` or a `max_age_ns` of 0 takes any."""

    kind: From = From.LATEST
    number: int = 0
    source: str = ""
    max_age_ns: int = 0

    def check_age(self, stamp_ns: int, now_ns: int, what: str = "the latest observation") -> None:
        age = now_ns - stamp_ns
        if self.kind is From.LATEST and 0 < self.max_age_ns < age:
            allowed = self.max_age_ns / NANOSECONDS
            raise VividNetError(
                f"{what} is {age / NANOSECONDS:.3f} s old, and at most {allowed:g} s will do",
                Status.STALE,
            )
