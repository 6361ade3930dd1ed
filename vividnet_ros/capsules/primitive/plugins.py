"""The interface for added primitives (5.1), which are trained by the user or installed as another package's plug-in."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from typing import Protocol, runtime_checkable

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.names import RESERVED, normal_name
from vividnet_ros.scene.checks import check_instance, check_value
from vividnet_ros.scene.model import COLOURS, FIRST_ADDED_ID, FIRST_MARK_ID, Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB, SHAPES

# The entry point group in which other packages register their primitives.
GROUP = "vividnet_ros.primitives"


@dataclass(frozen=True)
class Patch:
    """A detected object, as it is given to an added primitive to read.

    Points are complex numbers, x + iy, in the pixels of the picture that is being read. `instance` is the built-in
    primitives' reading of the object. `edge` has 64 measured points of its outline, and `free` marks those that are
    surely its own edge, which are accurate to `noise` pixels. A printed primitive gets points of the fitted outline
    instead. `sample` returns the BGR colours, from 0 to 255, at an array of points.
    """

    instance: Instance
    edge: Array
    free: Array
    noise: float
    sample: Callable[[Array], Array]


@dataclass(frozen=True)
class Reading:
    """An added primitive's result for one patch: a symbol, and its `outline` as complex corners.

    `angle` is the direction of its width axis, and `p` is how well the outline agrees with the picture. `colour` is
    red, green and blue from 0 to 1, or None for the object's own colour. `value` is the number that the symbol stands
    for. The other fields are as in `Instance`.
    """

    symbol: str
    outline: Array
    p: float = 1.0
    angle: float = 0.0
    symmetry: int = 1
    colour: Sequence[float] | None = None
    value: float | None = None
    runner_up: str = ""
    runner_up_p: float = 0.0


@runtime_checkable
class Primitive(Protocol):
    """The interface that an added primitive implements.

    If `printed` is true, it reads marks on objects. Otherwise it competes with the built-in shapes for the object.
    """

    printed: bool

    def specimens(self) -> Sequence[Reading]:
        """Returns a typical drawing of each symbol that this primitive reads, at any place and size, with y down."""

    def read(self, patches: Sequence[Patch]) -> Sequence[Reading | None]:
        """Returns the best reading of each patch, or None for a patch in which it recognises nothing."""


def added_id(symbol: str, printed: bool) -> int:
    """Returns an added symbol's id. It is a hash of the name, so robots agree on it whatever else they have added."""
    return (FIRST_MARK_ID if printed else FIRST_ADDED_ID) + zlib.crc32(symbol.encode()) % FIRST_ADDED_ID


def leaf_id(leaf: Instance) -> int:
    """Returns the symbol id that a primitive instance should have, whether it is built in or added."""
    return SHAPES[leaf.symbol].symbol_id if leaf.symbol in SHAPES else added_id(leaf.symbol, leaf.is_mark)


def instance_of(reading: Reading, printed: bool, colour: Sequence[float] = (0.5, 0.5, 0.5)) -> Instance:
    """Converts a reading to an instance, and raises `VividNetError` if the reading is invalid.

    `colour` is used if the reading has none.
    """
    corners = np.asarray(reading.outline, complex)
    if corners.ndim != 1 or not 0 < abs(area := polygons.area(corners)) < np.inf:
        raise VividNetError(f"the outline of {reading.symbol!r} must be complex corners that go round an area")
    channels = map(float, colour if reading.colour is None else reading.colour)
    attributes = dict(zip(COLOURS, channels, strict=True), stroke=0.0)
    item = Instance(
        reading.symbol, added_id(reading.symbol, printed), p=float(reading.p), symmetry=int(reading.symmetry),
        attributes=attributes if reading.value is None else attributes | {"value": float(reading.value)},
        runner_up=reading.runner_up, runner_up_p=float(reading.runner_up_p),
    )  # fmt: skip
    if not (0 <= item.p <= 1 and 0 <= item.runner_up_p <= 1 and 0 <= item.symmetry <= 360):
        raise VividNetError(f"a p of {reading.symbol!r} is outside 0 to 1, or its symmetry outside 0 to 360")
    check_value(item.symbol, "angle", reading.angle)
    check_instance(item := BLOB.around(item, corners if area > 0 else corners[::-1], float(reading.angle)))
    return item


def specimens_of(primitive: Primitive) -> dict[str, Instance]:
    """Returns the primitive's typical instance of each symbol, by name, upright at the origin."""
    items = (instance_of(reading, primitive.printed) for reading in primitive.specimens())
    return {item.symbol: replace(item, x=0.0, y=0.0, angle=0.0) for item in items}


@cache
def installed() -> tuple[Primitive, ...]:
    """Loads and checks the installed plug-ins, once. Raises `VividNetError`, naming any that cannot be used."""
    found, taken = [], {*RESERVED}
    for point in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            if not isinstance(primitive := point.load(), Primitive) or isinstance(primitive, type):
                raise TypeError("it must be an object with `printed`, `specimens` and `read`")
            if not (symbols := specimens_of(primitive)):
                raise ValueError("it has no specimens")
            for symbol in symbols:
                if symbol in taken or not symbol or normal_name(symbol) != symbol:
                    raise ValueError(f"{symbol!r} is in use, or is not a name in lower case")
                taken.add(symbol)
        except Exception as error:
            raise VividNetError(f"the plug-in {point.name} = {point.value} cannot be used: {error}") from error
        found.append(primitive)
    return tuple(found)
