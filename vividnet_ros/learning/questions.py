"""What the agent says to the oracle."""

from dataclasses import dataclass

from vividnet_ros.capsules.knowledge import Remedy
from vividnet_ros.scene.model import Instance


@dataclass(frozen=True)
class Question:
    """`parts` are as they were in the frame with this source and stamp, and `tracks` are where they were last seen."""

    id: int
    text: str
    tracks: tuple[int, ...]
    source: str = ""
    stamp_ns: int = 0
    parts: tuple[Instance, ...] = ()


@dataclass(frozen=True)
class Learnt:
    """What an answer did. `symbol` is empty where the thing is to be ignored."""

    remedy: Remedy
    symbol: str
    message: str
