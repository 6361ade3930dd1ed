"""The interface between the perceiver and a way of cutting a frame into objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.perception.segmenting.zoom_windows import WindowTarget

# What a segmenter reads, how it is told of a track, and what it finds.
Frame = TypeVar("Frame", contravariant=True)
Expected = TypeVar("Expected", contravariant=True)
Found = TypeVar("Found")


class ExpectedTrack(NamedTuple):
    """Where a track should be in this frame, with its size, and whether it was moving."""

    place: WindowTarget
    moving: bool


@dataclass(frozen=True)
class Segmentation:
    """What a segmenter of flat shapes found in one frame, in that frame's pixels."""

    regions: Regions  # a label for each pixel, which also shows where the bare table is
    detections: list[Detection]  # the primitives that the regions were read as; see `detection.detect`
    arms: Sequence[tuple[complex, ...]] = ()  # the outlines of hands, grippers and cues, which are not objects
    state: Any = None  # whatever the segmenter wants back with the same camera's next frame


class Segmenter(Protocol[Frame, Expected, Found]):
    """Takes a frame and the current tracks, and gives a region for each object."""

    def segment(self, frame: Frame, expected: Sequence[Expected], earlier: Found | None, /) -> Found:
        """Finds the objects in a frame.

        `earlier` is the result for the same camera's last frame. It is None for a still or an episode's first frame,
        and nothing is then `expected`. One segmenter serves every camera, so its result holds what it needs to keep.
        """
        ...


# The segmenter of the default profile.
ShapeSegmenter: TypeAlias = Segmenter[FramePyramid, ExpectedTrack, Segmentation]
