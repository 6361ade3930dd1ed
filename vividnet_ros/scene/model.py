"""Defines `Observation` and `Instance`, the observed parse-tree (4.3.4) that every other package passes around."""

import cmath
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, NamedTuple, Protocol

from vividnet_ros.scene.clock import FIRST_CALENDAR_STAMP_NS
from vividnet_ros.scene.near_miss import NearMiss
from vividnet_ros.scene.solid import Solid, mapped

# Nanoseconds in a second.
NANOSECONDS = 1_000_000_000
# The number of the time-line that holds everything perceived.
MAIN_TIMELINE = 1
# Track numbers below this are counted up from 1 by a process that holds the state folder itself, so that they stay
# short. Random numbers from `new_number` start here, so the two never clash.
FIRST_RANDOM_NUMBER = 2**32
# The first id of a taught symbol. Lower ids are reserved for the built-in primitives.
FIRST_TAUGHT_ID = 1000
# The first id of a shape that a plugin adds. Such ids are hashes of names, so the range is wide to make clashes rare.
FIRST_ADDED_ID = 2**29
# The first id of a mark. These ids are hashes too, in an equally wide range above the added shapes'.
FIRST_MARK_ID = 2**30
# The attributes that hold an instance's colour, each from 0 to 1.
COLOURS = ("red", "green", "blue")
# The attribute in which perception notes the table's brightness on a primitive, from 0 to 1. It reveals a change of
# exposure.
TABLE_BRIGHTNESS = "table_brightness"
# The attribute that perception sets to 1 on a primitive while a hand or a cue is close enough to push it.
NEAR_ARM = "near_arm"
# The attributes that scale with the unit.
LENGTH_ATTRIBUTES = ("stroke", "pivot_x", "pivot_y", "depth", "belt_speed")
# The two units of length that an observation may have.
PIXELS, METRES = "px", "m"
# The nominal length of a pixel in each unit, for use where no camera gives one. In metres it is about a millimetre, as
# a power of two so that round numbers stay exact.
PIXEL = {PIXELS: 1.0, METRES: 2.0**-10}


class Kind(str, Enum):
    """Where an observation came from (7.1.1)."""

    PERCEIVED = "perceived"
    PREDICTED = "predicted"
    FABRICATED = "fabricated"


class Sighting(str, Enum):
    """How an instance's pose was obtained."""

    MEASURED = "measured"  # seen in this frame
    COASTED = "coasted"  # not seen, and carried on from earlier frames
    FILLED = "filled"  # not seen, and placed by its parent
    IMAGINED = "imagined"  # predicted or fabricated


class Ending(str, Enum):
    """Why a track ended."""

    GONE = "gone"
    OUT_OF_VIEW = "out_of_view"
    HIDDEN = "hidden"


@dataclass(frozen=True, slots=True)
class Pose:
    """A position and a heading in the plane. A camera over the work surface also has a height, a roll and a pitch."""

    x: float = 0.0
    y: float = 0.0
    angle: float = 0.0
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0

    @property
    def origin(self) -> complex:
        return complex(self.x, self.y)

    @property
    def heading(self) -> complex:
        return cmath.rect(1, self.angle)


class Pinhole(NamedTuple):
    """A picture's size, with the focal lengths and the principal point of a camera that has no distortion."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float


def _length(default: float, step: float) -> Any:
    """Declares a float field that scales with the unit. Memory rounds perceived values to `step` pixels."""
    return field(default=default, metadata={"step": step, "is_length": True})


def _ratio(default: float, step: float) -> Any:
    """Declares a float field that is the same in any unit of length. Memory rounds perceived values to `step`."""
    return field(default=default, metadata={"step": step, "is_length": False})


@dataclass(frozen=True, slots=True)
class Instance:
    """One activated capsule: an object, or a part of one. Lengths are in its observation's unit, and rates per second.

    `p` is the activation and `visible` the share that is in sight, both from 0 to 1. `contour` is a blob's or an added
    primitive's outline in its own frame, with width and height scaled to 1. `symmetry` is the order of rotational
    symmetry, or 0 where every turn looks the same. The sigmas are standard deviations, or 0 where unknown. `label` is
    the name that a query gave the instance. A primitive lies over those of a lower `layer`.

    Four fields say why it was recognised. `route` is the lesson that taught its route, and `agreement` is how well it
    matches what its parent expected. `runner_up` and `runner_up_p` are the symbol and activation of the next best
    reading of the same pixels or parts.

    `solid` is its shape and pose in space, or None if it is flat. The planar fields then describe its footprint.
    `look` describes the appearance of a primitive that was read as a whole object. It is opaque text, or empty.
    """

    # This is the only list of the fields. A str, int or float that is added at its end reaches the JSON, the message
    # and memory with no other change, and older data reads as its default. A float with no step is stored exactly.
    # The steps lie well below a camera's noise, and are powers of two so that round numbers stay exact.
    symbol: str
    symbol_id: int = 0
    track: int = 0
    p: float = _ratio(1.0, step=2**-8)
    visible: float = _ratio(1.0, step=2**-8)
    x: float = _length(0.0, step=2**-6)
    y: float = _length(0.0, step=2**-6)
    angle: float = _ratio(0.0, step=2**-12)
    width: float = _length(1.0, step=2**-6)
    height: float = _length(1.0, step=2**-6)
    vx: float = _length(0.0, step=2**-3)
    vy: float = _length(0.0, step=2**-3)
    spin: float = _ratio(0.0, step=2**-9)
    attributes: Mapping[str, float] = field(default_factory=dict)
    parts: "tuple[Instance, ...]" = ()
    contour: tuple[complex, ...] = ()
    symmetry: int = 1
    sighting: Sighting = Sighting.MEASURED
    last_seen_ns: int = 0
    position_sigma: float = _length(0.0, step=2**-10)
    velocity_sigma: float = _length(0.0, step=2**-6)
    label: str = ""
    layer: int = 0
    route: int = 0
    agreement: float = _ratio(1.0, step=2**-8)
    runner_up: str = ""
    runner_up_p: float = _ratio(0.0, step=2**-8)
    solid: Solid | None = None
    look: str = ""

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    @property
    def velocity(self) -> complex:
        return complex(self.vx, self.vy)

    @property
    def handle(self) -> str:
        """The track as people write it, such as #7 or #k7m2x. Queries and calls take it in place of the number."""
        from vividnet_ros.scene.handles import handle_of

        return handle_of(self.track)

    @property
    def size(self) -> float:
        """The side of a square as large as the instance's box."""
        return float((self.width * self.height) ** 0.5)

    @property
    def is_mark(self) -> bool:
        """Whether it is a primitive that is printed on another."""
        return self.symbol_id >= FIRST_MARK_ID

    @property
    def stroke(self) -> float:
        """The thickness of a hollow shape's rim, or 0 for a filled shape."""
        return self.attributes.get("stroke", 0.0)

    @property
    def colour(self) -> tuple[float, ...]:
        """Red, green and blue, from 0 to 1."""
        return tuple(self.attributes.get(name, 0.5) for name in COLOURS)

    def walk(self) -> Iterator["Instance"]:
        """Yields this instance and its parts at every depth, parents first."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def leaves(self) -> list["Instance"]:
        """Returns the primitives that the instance is made of. A primitive returns itself."""
        return [item for item in self.walk() if not item.parts]

    def moved(self, centre: complex, turn: float = 0.0, scale: float = 1.0) -> "Instance":
        """Returns a copy at `centre`, turned by `turn` radians and scaled about that point, with all its parts."""
        similarity, attributes = cmath.rect(scale, turn), self.attributes
        if scale != 1 and (
            lengths := {name: attributes[name] * scale for name in LENGTH_ATTRIBUTES if attributes.get(name)}
        ):
            attributes = {**attributes, **lengths}
        return replace(
            self,
            x=centre.real,
            y=centre.imag,
            angle=self.angle + turn,
            width=self.width * scale,
            height=self.height * scale,
            attributes=attributes,
            solid=self.solid and mapped(self.solid, centre - similarity * self.centre, similarity),
            parts=tuple(
                part.moved(centre + similarity * (part.centre - self.centre), turn, scale) for part in self.parts
            ),
        )

    def moving(self, velocity: complex, spin: float) -> "Instance":
        """Returns a copy with this velocity and spin, whose parts move rigidly with it."""
        parts = (part.moving(velocity + 1j * spin * (part.centre - self.centre), spin) for part in self.parts)
        if solid := self.solid:
            linear = velocity + 1j * spin * (complex(*solid.position[:2]) - self.centre)
            angular = (*solid.angular_velocity[:2], spin)
            solid = replace(solid, velocity=(linear.real, linear.imag, solid.velocity[2]), angular_velocity=angular)
        return replace(self, vx=velocity.real, vy=velocity.imag, spin=spin, parts=tuple(parts), solid=solid)


# The type of each field of an instance that holds one text or number. The codecs handle these all alike.
SCALAR_FIELDS: dict[str, Any] = {
    entry.name: entry.type for entry in fields(Instance) if entry.type in (str, int, float)
}
# The fields that scale with the unit.
LENGTH_FIELDS = tuple(entry.name for entry in fields(Instance) if entry.metadata.get("is_length"))
# The step that memory rounds each field to, in pixels for a length. 0 keeps it exact.
FIELD_STEPS: dict[str, float] = {entry.name: entry.metadata.get("step", 0.0) for entry in fields(Instance)}


class PictureMasks(Protocol):
    """Says which pixels of a camera's own picture show each instance."""

    def of(self, instance: Instance) -> Any:
        """Returns a boolean array of the picture's size."""


@dataclass(frozen=True, slots=True)
class Observation:
    """A scene at one instant. `objects` are its top-level instances, the children of the parse-tree's `scene` root.

    `id`, `timeline` and `episode` are None until memory stores it. `view` is the outline of what the camera saw, and
    `masked` has the outlines of what a hand or the robot's own body hid. `sequence` counts frames from 0 in each
    episode. `truncated` says that the frame exceeded perception's limits, and `ended` lists the tracks that end here.

    In pixels, `camera` is this frame's pose in the episode's first frame. In metres it is the pose of the camera's
    optical frame in `frame_id`, and `resolution` is the length of a pixel of the picture that was read.

    `lens` is set if the scene was read as solids, and gives the camera's picture with its distortion removed.
    `picture_masks` is set only on what perception returns with depth or the objects profile, and is never stored or
    sent. `near_misses` are what would be taught objects but for some faults. `clock_offset_ns` is what memory adds to
    the stamp to get the calendar time.
    """

    objects: tuple[Instance, ...] = ()
    stamp_ns: int = 0
    kind: Kind = Kind.PERCEIVED
    source: str = ""
    sequence: int = 0
    frame_id: str = ""
    unit: str = PIXELS
    camera: Pose = Pose()
    view: tuple[complex, ...] = ()
    knowledge_revision: int = 0
    truncated: bool = False
    ended: tuple[tuple[int, Ending], ...] = ()
    id: int | None = None
    timeline: int | None = None
    episode: int | None = None
    resolution: float = 0.0
    masked: tuple[tuple[complex, ...], ...] = ()
    lens: Pinhole | None = None
    picture_masks: PictureMasks | None = field(default=None, compare=False, repr=False)
    near_misses: tuple[NearMiss, ...] = ()
    clock_offset_ns: int = field(default=0, compare=False)

    @property
    def time(self) -> float:
        """The stamp in seconds."""
        return self.stamp_ns / NANOSECONDS

    @property
    def clock(self) -> float | None:
        """The calendar time in seconds since 1970, or None if that is unknown."""
        is_known = self.clock_offset_ns or self.stamp_ns >= FIRST_CALENDAR_STAMP_NS
        return (self.stamp_ns + self.clock_offset_ns) / NANOSECONDS if is_known else None

    @property
    def pixel(self) -> float:
        """The length of a pixel in the observation's unit."""
        return self.resolution if self.unit == METRES and self.resolution > 0 else PIXEL.get(self.unit, 1.0)

    @property
    def y_up(self) -> bool:
        """Whether y runs up the camera's picture where x runs to its right. In pixels it runs down."""
        return self.unit == METRES and self.camera.z >= 0

    @property
    def axes(self) -> Pose:
        """The pose of this observation's axes in its episode's. In metres the two are the same."""
        return Pose() if self.unit == METRES else self.camera

    def walk(self) -> Iterator[Instance]:
        """Yields every instance at every depth, parents first."""
        for item in self.objects:
            yield from item.walk()

    def leaves(self) -> list[Instance]:
        """Returns every primitive, including the parts of composites."""
        return [item for item in self.walk() if not item.parts]

    def to_dict(self) -> dict[str, Any]:
        """Returns the observation in the JSON form that the command prints."""
        from vividnet_ros.scene.codec import observation_to_json

        return observation_to_json(self)

    def _repr_png_(self) -> bytes:
        """Returns the robot's drawing of the scene, which a notebook shows."""
        import cv2

        from vividnet_ros.scene.drawing.annotate import labelled_drawing

        return bytes(cv2.imencode(".png", labelled_drawing(self))[1])


def has_solids(scene: Observation) -> bool:
    """Returns whether any of the scene's instances has a solid."""
    return any(item.solid for item in scene.walk())


def frame_view(width: int, height: int) -> tuple[complex, ...]:
    """Returns the outline of a frame whose pixel centres lie at whole numbers."""
    right, bottom = width - 0.5, height - 0.5
    return (complex(-0.5, -0.5), complex(right, -0.5), complex(right, bottom), complex(-0.5, bottom))


def new_number() -> int:
    """Returns a random track or question number. It needs no coordination between nodes, and is exact as a double."""
    return random.SystemRandom().randrange(FIRST_RANDOM_NUMBER, 2**53)
