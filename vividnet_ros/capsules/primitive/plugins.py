"""The interface through which primitives are added (5.1): by training, or by another package's entry point."""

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

GROUP = "vividnet_ros.primitives"


@dataclass(frozen=True)
class Patch:
    """An object that was found. Points are complex numbers, x + iy, in the pixels of the picture that is being read.

    `instance` is how the built-in primitives read it. `edge` has 64 measured points of its outline, and `free` says
    which are surely its own. Such a point is good to `noise` pixels. For a printed primitive they are instead points
    of the outline as it is drawn. `sample` takes an array of points to their BGR colours, from 0 to 255.
    """

    instance: Instance
    edge: Array
    free: Array
    noise: float
    sample: Callable[[Array], Array]


@dataclass(frozen=True)
class Reading:
    """A symbol, as its primitive draws it: an `outline` of complex corners, with its width axis at `angle`.

    `p` is how well that drawing agrees with the picture. `colour` is red, green and blue from 0 to 1, or None for
    the object's own, and `value` is the number that the symbol stands for. The rest is as in `Instance`.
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
    """A `printed` one reads marks on objects. Any other competes with the built-in shapes for the object itself."""

    printed: bool

    def specimens(self) -> Sequence[Reading]:
        """A typical drawing of each symbol that it reads, at any place and size, with y down."""

    def read(self, patches: Sequence[Patch]) -> Sequence[Reading | None]:
        """Its best reading of each patch, or None."""


def added_id(symbol: str, printed: bool) -> int:
    """It follows from the name, so that robots agree on it whatever they have installed or trained."""
    return (FIRST_MARK_ID if printed else FIRST_ADDED_ID) + zlib.crc32(symbol.encode()) % FIRST_ADDED_ID


def leaf_id(leaf: Instance) -> int:
    return SHAPES[leaf.symbol].symbol_id if leaf.symbol in SHAPES else added_id(leaf.symbol, leaf.is_mark)


def instance_of(reading: Reading, printed: bool, colour: Sequence[float] = (0.5, 0.5, 0.5)) -> Instance:
    corners = np.asarray(reading.outline, complex)
    if corners.ndim != 1 or not 0 < abs(area := polygons.area(corners)) < np.inf:
        raise VividNetError(f"the outline of {reading.symbol!r} must be complex corners that go round an area")
    own = map(float, colour if reading.colour is None else reading.colour)
    attributes = dict(zip(COLOURS, own, strict=True), stroke=0.0)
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
    """Upright at the origin."""
    items = (instance_of(reading, primitive.printed) for reading in primitive.specimens())
    return {item.symbol: replace(item, x=0.0, y=0.0, angle=0.0) for item in items}


@cache
def installed() -> tuple[Primitive, ...]:
    found, taken = [], {*RESERVED}
    for point in sorted(entry_points(group=GROUP), key=lambda own: own.name):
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
