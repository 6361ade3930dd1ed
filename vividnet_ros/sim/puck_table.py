"""The showcase's table: a striker, a puck, a painted ring and two blocks, between four cushions."""

import cmath
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim.tabletop import FPS, Tabletop, TabletopBody, TabletopLaws

# Drag per second, and dry friction in pixels a second squared. A hard shot can rebound, and stops within seconds.
LAWS = TabletopLaws(drag=0.4, table_friction=70.0)
# The indices of the ring, the striker and the puck in a layout.
TARGET, STRIKER, PUCK = range(3)
# The minimum gap between things in a new layout, in pixels, so that each is seen as a separate object.
_CLEARANCE = 24
# The frames between kicks while the table is `busy`. That leaves time for a collision and some free sliding.
_KICK_EVERY = 3 * FPS // 2
# The range of a kick's speed, in pixels a second. It is wide, since drag and friction differ only across speeds.
_KICK_SPEEDS = (250, 650)


def _part(symbol: str, colour: tuple[float, ...], width: float, height: float, stroke: float = 0.0) -> Instance:
    attributes = dict(zip(COLOURS, colour, strict=True), stroke=stroke)
    return Instance(symbol, width=width, height=height, attributes=attributes)


# The target, which is only painted on the table.
_RING = TabletopBody((_part("circle", (0.15, 0.6, 0.3), 104, 104, 9),), static=True, solid=False)
# The disc that a shot sets moving.
_STRIKER = TabletopBody((_part("circle", (0.15, 0.3, 0.85), 44, 44),), restitution=0.92, friction=0.05)
# The disc that must end up in the ring.
_PUCK = TabletopBody((_part("circle", (0.88, 0.2, 0.15), 40, 40),), density=0.8, restitution=0.92, friction=0.05)
# A fixed obstacle, which bounces less than a cushion.
_BLOCK = TabletopBody((_part("square", (0.95, 0.7, 0.1), 76, 36),), static=True, restitution=0.35)
# Four fixed bars along the border of the 640×480 picture.
_CUSHIONS = tuple(
    TabletopBody((_part("square", (0.35, 0.2, 0.1), width, height).moved(place),), static=True, restitution=0.6)
    for width, height, place in (
        (570, 18, 320 + 20j),
        (570, 18, 320 + 460j),
        (18, 410, 20 + 240j),
        (18, 410, 620 + 240j),
    )
)


def _at(thing: TabletopBody, place: complex, angle: float = 0.0) -> TabletopBody:
    return replace(thing, parts=(thing.parts[0].moved(place, angle),))


def layout(rng: np.random.Generator) -> list[TabletopBody]:
    """Returns a random layout, with one block between the puck and the ring.

    The striker is behind the puck, and has a free way to it.
    """
    while True:
        ring, puck, spare = (complex(rng.uniform(70, 570), rng.uniform(70, 410)) for _ in range(3))
        striker = puck + cmath.rect(rng.uniform(100, 170), cmath.phase(puck - ring) + rng.uniform(-1.3, 1.3))
        blocks = [_at(_BLOCK, place, rng.uniform(0, np.pi)) for place in ((ring + puck) / 2, spare)]
        things = [_at(_RING, ring), _at(_STRIKER, striker), _at(_PUCK, puck), *blocks, *_CUSHIONS]
        # The ring counts as filled, so that nothing starts inside it.
        parts = [replace(thing.parts[0], attributes={}) for thing in things]
        if (
            30 < striker.real < 610
            and 30 < striker.imag < 450
            and all(
                geometry.gap(part, other) > _CLEARANCE for at, part in enumerate(parts[:5]) for other in parts[at + 1 :]
            )
            and all(geometry.gap(parts[STRIKER].moved((striker + puck) / 2), block.parts[0]) > 0 for block in blocks)
        ):
            return things


def scores(table: Tabletop) -> bool:
    """Returns whether the puck's centre lies within the ring's inner edge."""
    truth = table.truth()
    return abs(truth[PUCK].centre - truth[TARGET].centre) < truth[TARGET].size / 2 - truth[TARGET].stroke


class PuckTable:
    """The showcase's simulated table and its camera picture.

    While `busy` is set, the striker and the puck are kicked at random, which gives motion to learn from.
    """

    def __init__(self, seed: int = 0) -> None:
        self._rng = rng = np.random.default_rng(seed)
        grain = cv2.GaussianBlur(rng.normal(size=(480, 640)), (0, 0), 3)
        floor = (205, 210, 212) + 4 * grain[..., None] / grain.std()
        self._floor, self._noises = floor.astype(np.uint8), rng.normal(0, 2, (5, *floor.shape)).round().astype(np.int16)
        self.table, self.busy, self._frames = Tabletop(layout(rng), LAWS), False, 0

    def lay(self, things: list[TabletopBody]) -> None:
        """Replaces everything on the table with these things."""
        self.table = Tabletop(things, LAWS)

    def clear(self) -> None:
        """Removes everything but the cushions."""
        self.lay([*_CUSHIONS])

    def strike(self, velocity: complex, index: int = STRIKER) -> None:
        """Sets the velocity of the thing with this index, in pixels a second."""
        self.table.bodies[index].velocity = velocity.real, velocity.imag

    def step(self) -> None:
        """Advances the table by one frame."""
        if self.busy and self._frames % _KICK_EVERY == 0:
            self._kick()
        self._frames += 1
        self.table.step()

    def drawing(self) -> Array:
        """Renders the table as a BGR picture, with no sensor noise."""
        picture = self._floor.copy()
        for part in self.table.truth():
            paint(picture, part)
        return picture

    def picture(self) -> Array:
        """Renders the table as a BGR picture, with sensor noise."""
        return cv2.add(self.drawing(), self._noises[self._frames % len(self._noises)], dtype=cv2.CV_8U)

    def _kick(self) -> None:
        """Kicks one of the discs, usually at the other disc, and otherwise at the ring or a block."""
        truth, (kicked, other) = self.table.truth(), self._rng.permutation((STRIKER, PUCK)).tolist()
        line = truth[self._rng.choice((other, other, other, TARGET, 3, 4))].centre - truth[kicked].centre
        aim = cmath.phase(line + complex(*self._rng.normal(0, 12, 2)))
        self.strike(cmath.rect(self._rng.uniform(*_KICK_SPEEDS), aim), kicked)
