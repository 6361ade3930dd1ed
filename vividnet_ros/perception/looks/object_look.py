"""The slow look's job with colour alone: it reads one frame, and carries what it finds through the frames since."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.looks.working_frames import WorkingFrame, outlines_of
from vividnet_ros.perception.segmenting.everyday.proposals import widened
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import LookRequest, SamSegmenter, Thing, Things
from vividnet_ros.perception.segmenting.segmenter import Segmenter
from vividnet_ros.scene.planar.polygons import Array

# An arm touches what is within this many working pixels of it.
_TOUCHING = 3


class Found(NamedTuple):
    """A thing of a look, with its template. `near_arm` says that an arm touched it."""

    thing: Thing
    template: Template
    near_arm: bool


class LookResult(NamedTuple):
    """What a look found, with the arms' outlines in working pixels."""

    things: Things
    found: list[Found]
    arms: list[Array]

    def catch_up(self, backlog: deque[WorkingFrame]) -> None:
        """Follows the templates through the backlog's frames, and empties it."""
        while backlog:
            frame = backlog.popleft()
            for each in self.found:
                each.template.follow(frame)


def look_at(
    slow_look: SlowLook,
    frame: WorkingFrame,
    request: LookRequest,
    expected: Sequence[Array],
    earlier: Things | None,
    backlog: deque[WorkingFrame],
) -> LookResult:
    """Reads the request, whose picture the working frame was made from. The frame loop adds to `backlog` meanwhile."""
    segmenter: Segmenter[LookRequest, Array, Things] = SamSegmenter(slow_look.models)
    things = segmenter.segment(request, expected, earlier)
    arms = np.any([np.zeros(frame.picture.shape[:2], bool), *map(frame.shrunk, things.arms)], axis=0)
    near_arm = widened(arms, _TOUCHING)
    found = [Found(t, Template(frame, t.mask), bool((near_arm & frame.shrunk(t.mask)).any())) for t in things.things]
    for thing in things.things:
        slow_look.keep(thing.look, thing.crop)
    result = LookResult(things, found, outlines_of(arms))
    result.catch_up(backlog)
    return result
