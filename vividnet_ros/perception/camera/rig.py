"""The rig, which is what is known about a frame besides its pixels, and the checks of the settings that make it."""

from cmath import phase
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.perception.camera.corner_calibration import check_corners, placement_from
from vividnet_ros.perception.camera.lens import Lens, Placement, check_size
from vividnet_ros.perception.camera.top_view import Box
from vividnet_ros.perception.segmenting.detections import Box as DetectorBox
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE
from vividnet_ros.scene.properties import BELT_SPEED, MIN_VALUE, TABLE_EDGE

# The stated limit on different object heights. Each is tried on every face in every frame, so each costs time.
MAX_HEIGHTS = 8
# The stated limit on an object's height in metres. A larger number is probably in another unit.
MAX_HEIGHT_M = 10.0
# A cushion's thickness, as a share of the rectangle's longer side. Only its inner face matters, so it is thin.
_CUSHION_THICKNESS = 0.02
# The two ways of reading a frame: as flat shapes and their parts, or as whole objects.
SHAPES_PROFILE, OBJECTS_PROFILE = PROFILES = ("shapes", "objects")
# The settings that each give a camera's placement. At most one of them may be set.
PLACEMENT_SETTINGS = ("calibration", "corners", "camera_pose", "surface_frame")


@dataclass(frozen=True, eq=False)
class Rig:
    """What is known about a frame besides its pixels: the camera's placement, and the equipment in view.

    With a `placement` the unit is metres, and `resolution` is the top view's metres a pixel, or 0 to match the frame.
    `mask` is not 0 on the robot's body, and may have any size. `belt` and `driven` are in the observation's unit.
    `belt_speed` is estimated if it is None. `heights` are in metres, by symbol.

    `mounting` is any value that stands for the camera's stated placement. When it changes a new episode starts,
    since the objects' positions change although they have not moved.

    `lens` is set for a depth camera, also while its depth is missing, and the unit is then metres even with no
    `placement`. `depth` is float32 with the picture's size and distortion, and has each pixel's distance along the
    optical axis in metres, or 0 for no reading. `profile` is one of `PROFILES`. `boxes` are what the user's own
    detector found, which then stands in for either profile.
    """

    roi: Box | None = None
    fixed: bool = False
    placement: Placement | None = None
    resolution: float = 0.0
    heights: Mapping[str, float] = field(default_factory=dict)
    mask: Array | None = None
    belt: Instance | None = None
    belt_speed: float | None = None
    driven: Instance | None = None
    mounting: object = None
    lens: Lens | None = None
    depth: Array | None = None
    profile: str = SHAPES_PROFILE
    boxes: Sequence[DetectorBox] | None = None


def check_rectangle(corners: Sequence[float], size: Sequence[float], walls: bool) -> None:
    """Refuses a calibrated rectangle's settings if they are invalid. A size may be set before its corners are."""
    if len(corners):
        check_corners(corners)
        if not len(size):
            raise VividNetError("corners need size: the rectangle's width and height in metres")
        check_size(size)
    elif walls:
        raise VividNetError("walls stand on the edges of a rectangle, so they need its corners and size")


def placement_on(corners: Sequence[float], size: Sequence[float], walls: bool, picture: Array) -> Placement:
    """Returns the placement of the camera that took this picture, from a rectangle's corners and size."""
    width, height = map(float, size)
    return placement_from(tuple(map(float, corners)), (width, height), picture.shape[1::-1], walls)


def has_measured_lens(placement: Placement | None) -> bool:
    """Returns whether there is a placement whose lens is more than an estimate from four corners."""
    # A measured lens lists its distortion, even if that is all zeros.
    return bool(placement and (placement.lens.distortion or not placement.size))


def with_lens(rig: Rig, lens: Lens | None, picture: Array) -> Rig:
    """Returns a depth camera's rig, whose lens has the picture's size. With no `lens`, that of the placement serves.

    A placement keeps the lens that it was solved with. Only a rectangle's is solved again with the given lens, since
    four corners alone fix the surface but not the focal length, on which every height and size depends.
    """
    size, placement = picture.shape[1::-1], rig.placement and rig.placement.for_picture(picture)
    lens = lens and lens.at_size(*size)
    if not placement:
        if not lens:
            raise VividNetError("depth needs the camera's lens. Give a lens file, or a calibration from a board")
        return replace(rig, lens=lens)
    if placement.size and lens and lens != placement.lens:
        corners = tuple(placement.pixels(placement.rectangle()).view(float).tolist())
        solved = placement_from(corners, placement.size, size, placement.walls, placement.frame_id, lens)
        placement = replace(solved, parent=placement.parent)
    elif not (lens or has_measured_lens(placement)):
        raise VividNetError("four corners give only an estimate of the lens, and depth needs the true one. Give it too")
    return replace(rig, placement=placement, lens=placement.lens)


def check_profile(profile: str) -> None:
    """Refuses a name that is not one of `PROFILES`."""
    if profile not in PROFILES:
        raise VividNetError(f"the profile is {profile!r:.40}: it must be {' or '.join(PROFILES)}")


def cushions_of(placement: Placement | None) -> list[Instance]:
    """Returns four static bars whose inner faces are the rectangle's sides, or none if it has no walls.

    The bars overlap at the corners.
    """
    if not (placement and placement.size and placement.walls):
        return []
    corners, thickness = placement.rectangle(), _CUSHION_THICKNESS * max(placement.size)
    attributes = {**dict.fromkeys(COLOURS, 0.5), "stroke": 0.0, "static": 1.0, TABLE_EDGE: 1.0}
    bar = Instance(SQUARE.symbol, SQUARE.symbol_id, height=thickness, attributes=attributes, symmetry=2, layer=-2)
    bars = []
    for number, (start, end) in enumerate(zip(corners.tolist(), np.roll(corners, -1).tolist(), strict=True), 1):
        side = end - start
        centre = (start + end) / 2 - 0.5j * thickness * side / abs(side)
        bars.append(replace(bar, width=abs(side) + 2 * thickness, label=f"cushion{number}").moved(centre, phase(side)))
    return bars


def check_settings(settings: Mapping[str, Any]) -> None:
    """Refuses a camera's settings that make no sense together."""
    if sum(bool(settings[name]) for name in PLACEMENT_SETTINGS) > 1:
        raise VividNetError("calibration, corners, camera_pose and surface_frame each place the camera. Set only one")
    check_rectangle(settings["corners"], settings["size"], settings["walls"])
    check_profile(settings["profile"])
    if settings["depth_info"] and not settings["depth"]:
        raise VividNetError("depth_info needs depth: the camera's depth topic")
    metres = any(settings[name] for name in PLACEMENT_SETTINGS)
    if settings["driven_pose"] and not (metres and settings["driven_size"]):
        raise VividNetError("driven_pose is in metres, so it needs a placed camera, and a driven_size")
    if settings["belt_speed"] and not settings["belt"]:
        raise VividNetError("belt_speed needs belt, which says where the conveyor is")
    if settings["belt_speed"] and not (metres or settings["depth"]):
        raise VividNetError(
            "belt_speed is in metres a second, so it needs a placed camera. Without it, it is estimated"
        )


def roi_of(corners: Sequence[float]) -> Box | None:
    """Returns the region of interest from its left, top, right and bottom, or None if the setting is empty."""
    if not corners:
        return None
    left, top, right, bottom = map(round, corners)
    if not (0 <= left < right and 0 <= top < bottom):
        raise VividNetError(f"the region of interest {[left, top, right, bottom]} is not left, top, right and bottom")
    return left, top, right, bottom


def belt_of(numbers: Sequence[float]) -> Instance | None:
    """Returns a conveyor's instance from its centre's x and y, length, width and heading, or None if not set."""
    if not numbers:
        return None
    x, y, length, width, angle = numbers
    if min(length, width) < MIN_VALUE:
        raise VividNetError(f"a belt of {length:g} by {width:g} has no length or no width")
    item = Instance(
        SQUARE.symbol, SQUARE.symbol_id, x=x, y=y, angle=angle, width=length, height=width, label="belt", layer=-2,
        attributes={**dict.fromkeys(COLOURS, 0.25), "stroke": 0.0, BELT_SPEED: 0.0},
    )  # fmt: skip
    return replace(item, symmetry=SQUARE.symmetry(item))


def checked_heights(heights: Mapping[str, float]) -> dict[str, float]:
    """Returns the heights in metres by normalised symbol name. Refuses any that are over the stated limits."""
    for symbol, height in heights.items():
        if not (isinstance(height, int | float) and 0 <= height <= MAX_HEIGHT_M):
            raise VividNetError(
                f"the height of {symbol} is {height!r}: it must lie between 0 and {MAX_HEIGHT_M:g} metres"
            )
    if len(set(heights.values())) > MAX_HEIGHTS:
        raise VividNetError(f"{len(set(heights.values()))} different heights are over the limit of {MAX_HEIGHTS}")
    return {normal_name(symbol): float(height) for symbol, height in heights.items()}


def parse_heights(text: str) -> dict[str, float]:
    """Parses heights in metres by symbol, from text such as "box=0.05, tall mug=0.12"."""
    heights = {}
    for entry in filter(str.strip, text.split(",")):
        symbol, _, number = entry.partition("=")
        try:
            heights[symbol.strip()] = float(number)
        except ValueError:
            raise VividNetError(
                f"{entry.strip()!r} is not a symbol and its height in metres, such as box=0.05"
            ) from None
    return checked_heights(heights)
