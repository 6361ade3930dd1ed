"""Declares every parameter of the five nodes. It needs no ROS, so a command can check a value before starting them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.memory.storage.retention import IMAGINED_LIFETIME_S, THINNED_RATE

# The maximum number of cameras. One thread reads them all in turn, so each further camera slows the others.
MAX_CAMERAS = 4
# The prefix of each camera's parameter names: none for the first, then "camera2." and so on.
CAMERA_PREFIXES = ("", *(f"camera{number}." for number in range(2, MAX_CAMERAS + 1)))
# The nodes that keep files in the state folder.
_STATEFUL = ("memory", "meta_learning", "physics")


@dataclass(frozen=True)
class Parameter:
    """The declaration of a ROS parameter, and of the `nodes` that have it.

    A `live` parameter may be changed while its node runs. One with `counts` is a list of numbers, which is either empty
    or has one of those lengths. `limits` bounds each number.
    """

    name: str
    nodes: tuple[str, ...]
    default: str | int | float | bool
    description: str
    live: bool = False
    limits: tuple[float, float] | None = None
    counts: tuple[int, ...] = ()

    def read(self, given: Any, name: str = "") -> Any:
        """Checks a value and returns it in the parameter's type. Errors call the parameter `name`.

        An integer is accepted for a float, and a list may be given as text with commas.
        """
        wanted, fits = self._requirement()
        try:
            value: Any = _numbers(given) if self.counts else given
            if isinstance(given, list) and self.name in ("camera", "heights"):
                value = ",".join(given)
        except (TypeError, ValueError):
            value = None
        if value is None or not fits(value):
            raise VividNetError(f"{name or self.name} is {given!r:.80}: it must be {wanted}")
        return float(value) if isinstance(self.default, float) else value

    def _requirement(self) -> tuple[str, Callable[[Any], bool]]:
        """Returns a description of a valid value for error messages, and a function that tests a value."""
        low, high = self.limits or (-math.inf, math.inf)
        between = f" between {low:g} and {high:g}" if self.limits else ""
        if self.counts:
            wanted = f"empty, or {' or '.join(map(str, self.counts))} numbers{between}"
            return wanted, lambda value: len(value) in (0, *self.counts) and all(low <= n <= high for n in value)
        if self.limits:
            whole = isinstance(self.default, int)
            kinds = (int,) if whole else (int, float)
            return f"a {'whole ' * whole}number{between}", lambda value: type(value) in kinds and low <= value <= high
        wanted = "true or false" if isinstance(self.default, bool) else "text"
        return wanted, lambda value: type(value) is type(self.default)


def _numbers(given: Any) -> tuple[float, ...]:
    """Reads a list of numbers from text, a single number or a sequence."""
    # ROS reads an empty list as no value.
    if isinstance(given, str | None):
        return tuple(map(float, re.findall(r"[^\s,\[\]]+", given or "")))
    return (float(given),) if type(given) in (int, float) else tuple(map(float, given))


def _perception(name: str, default: Any, description: str, **rest: Any) -> Parameter:
    """Declares a parameter of the perception node."""
    return Parameter(name, ("perception",), default, description, **rest)


# fmt: off
# The parameters that each camera has separately, without their prefix.
CAMERA_PARAMETERS = (
    _perception("roi", "", "The region of interest: left, top, right and bottom, in pixels",
                live=True, limits=(0, 32766), counts=(4,)),
    _perception("max_rate", 0.0, "The most frames to read in a second, or 0 for all", live=True, limits=(0, 1000)),
    _perception("fixed", False, "The camera never moves", live=True),
    _perception("calibration", "", "A file from `vividnet calibrate`, for metres", live=True),
    _perception("corners", "",
                "A rectangle's four corners in the picture, for metres: an x and a y for each, going round it",
                live=True, limits=(-1e5, 1e5), counts=(8,)),
    _perception("size", "", "Its sides in metres: from the first corner to the second, and to the fourth",
                live=True, limits=(1e-3, 1e3), counts=(2,)),
    _perception("walls", False, "Its edges are cushions, which things bounce off", live=True),
    _perception("camera_pose", "", "A pose or odometry topic that places the camera over the work surface, for metres"),
    _perception("camera_mount", "",
                "The optical frame in the frame that this topic places: x, y, z, roll, pitch and yaw",
                live=True, limits=(-100, 100), counts=(6,)),
    _perception("surface_frame", "", "The TF frame whose plane z = 0 is the work surface, for metres"),
    _perception("camera_info", "", "The CameraInfo topic, or empty for the one beside the camera's"),
    _perception("depth", "", "The camera's depth topic, for metres with no calibration, heights and solids"),
    _perception("depth_info", "", "The depth's CameraInfo topic, or empty for the one beside the depth's"),
    _perception("profile", "shapes", "How a frame is read: shapes for flat outlines, or objects for whole things"),
    _perception("detections", "", "A Detection2DArray topic, whose boxes stand in for either profile"),
    _perception("resolution", 0.0, "The metres that stand for a pixel in lessons, or 0 for the camera's own",
                live=True, limits=(0, 1)),
    _perception("mask", "", "An image topic that is not black on the robot's own body"),
    _perception("mask_margin", 4, "Pixels by which the mask is widened", live=True, limits=(0, 200)),
    _perception("belt", "", "A conveyor: its centre's x and y, its length and width, and its heading",
                live=True, limits=(-1e6, 1e6), counts=(5,)),
    _perception("belt_speed", "", "A topic with the conveyor's speed, or empty to estimate that"),
    _perception("driven_pose", "", "A pose or odometry topic that places a driven body, such as a pusher"),
    _perception("driven_size", "0.03", "Its diameter, or its length and width, in metres",
                live=True, limits=(1e-4, 100), counts=(1, 2)),
    _perception("driven_reach", 0.05, "The height in metres above which it touches nothing",
                live=True, limits=(0, 100)),
)
# Every parameter that is always declared, which includes the first camera's.
PARAMETERS = (
    _perception("camera", "/camera/image_raw", f"The image topic, or up to {MAX_CAMERAS} with commas between them"),
    _perception("device", "", "Where networks run: cpu, cuda, cuda:N or auto. Empty is cpu, but auto for the models"),
    _perception("models", "", "The folder of the objects profile's models, none, or empty to fetch them"),
    Parameter("threads", ("perception", "physics"), 1, "Threads for the encoder, or for a batch", limits=(1, 256)),
    _perception("heights", "", "How tall symbols are in metres, such as box=0.05, mug=0.09", live=True),
    _perception("photos", True, "Have memory keep a small photo of each track's first and last sighting", live=True),
    _perception("autostart", True, "Configure and activate at once, with no lifecycle manager"),
    _perception("target_frame", "", "The frame of detections_3d, TF, MoveIt's objects, poses and markers", live=True),
    _perception("publish_tf", True, "Publish a TF frame for the table and for each named object"),
    _perception("moveit_namespace", "", "The namespace of MoveIt's move_group, usually /, or empty for our own"),
    _perception("moveit_table", True, "Give MoveIt the table too", live=True),
    *CAMERA_PARAMETERS,
    Parameter("state", _STATEFUL, "", "The state folder, or empty for the command's default"),
    Parameter("strict_axiom", ("meta_learning",), False, "Ask until the whole scene has one root", True),
    Parameter("decide_alone", ("meta_learning",), False, "Answer a question where the decision matrix is sure", True),
    Parameter("ask_about_imagined", ("meta_learning",), True, "Ask about unknown things in imagined scenes too", True),
    Parameter("learn_period", ("physics",), 30.0, "Seconds between looks for motion to learn from, or 0 for never",
              True, (0, 1e6)),
    Parameter("imagined_lifetime", ("memory",), IMAGINED_LIFETIME_S,
              "Seconds for which an imagined time-line lasts, unless kept", True, (0, 1e9)),
    Parameter("memory_budget", ("memory",), 0.0, "The most MB that memory may take on disk, or 0 for no limit",
              True, (0, 1e9)),
    Parameter("zones", ("memory",), "",
              "Lines and regions whose crossings are published, such as gate=0.4,0,0.4,0.3; bin=0,0,1,0,1,1", True),
    Parameter("start", ("memory",), "", "The calendar time of each episode's first frame, or empty for the true one",
              True),
    Parameter("thinned_rate", ("memory",), THINNED_RATE,
              "Frames a second that old history is thinned to, or 0 to delete it", True, (0, 30)),
)
# fmt: on
# rclpy declares this parameter. It is described here only so that a typed value can be checked.
_SIM_TIME = Parameter("use_sim_time", (), False, "ROS's own")
# Every parameter by its full name, including those of the further cameras.
BY_NAME = {declared.name: declared for declared in PARAMETERS} | {
    prefix + declared.name: declared for prefix in CAMERA_PREFIXES for declared in CAMERA_PARAMETERS
}


def parameter(name: str) -> Parameter:
    """Returns the declaration of the parameter with this full name, or raises if there is none."""
    if name not in BY_NAME:
        raise names.unknown_name_error("parameter", name, BY_NAME)
    return BY_NAME[name]


def override(name: str, text: str) -> str | float | bool:
    """Converts a value that was typed on a command line to its parameter's type, and checks it."""
    declared, value = _SIM_TIME if name == _SIM_TIME.name else parameter(name), text
    if not isinstance(declared.default, str):
        typed: dict[str, Any] = {"true": True, "false": False}
        try:
            value = typed[text.lower()] if isinstance(declared.default, bool) else type(declared.default)(text)  # type: ignore[assignment]
        except (KeyError, ValueError):
            value = text
    declared.read(value, name)
    return value


def camera_topics(text: str) -> list[str]:
    """Splits the `camera` parameter into its topics, and checks their number."""
    topics = re.findall(r"[^\s,]+", text)
    if not 1 <= len(topics) <= MAX_CAMERAS:
        raise VividNetError(f"camera names {len(topics)} topics: it must name from 1 to {MAX_CAMERAS}")
    return topics
