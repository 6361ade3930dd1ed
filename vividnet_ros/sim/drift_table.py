"""The world of `vividnet demo --web`: a ship, a probe and rocks that drift between walls, for an operator to name."""

from dataclasses import replace

import numpy as np
import pymunk

from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim.tabletop import FPS

# The picture's size in pixels, which are also the world's unit of length.
WIDTH, HEIGHT = 640, 480
# pymunk's steps in each frame. With fewer, bodies sink further into each other before they bounce.
_SUBSTEPS = 16
# The coefficients of every shape, which pymunk multiplies in a contact. Bounces lose little, so bodies keep drifting.
_ELASTICITY, _FRICTION = 0.92, 0.4


def _part(symbol: str, colour: tuple[float, float, float], x: float, y: float, width: float, height: float) -> Instance:
    return Instance(symbol, x=x, y=y, width=width, height=height, attributes=dict(zip(COLOURS, colour, strict=True)))


# The ship's parts, relative to its body: a nose, a cabin, a hull and two fins.
_SHIP = (
    _part("triangle", (0.95, 0.35, 0.3), 0, -58, 42, 42),
    _part("circle", (0.35, 0.75, 0.95), 0, -20, 40, 40),
    _part("square", (0.88, 0.88, 0.9), 0, 28, 44, 48),
    replace(_part("triangle", (0.98, 0.75, 0.25), 37, 34, 36, 33), angle=np.pi / 2),
    replace(_part("triangle", (0.98, 0.75, 0.25), -37, 34, 36, 33), angle=-np.pi / 2),
)
# The probe's parts, relative to its body: a disc between two panels.
_PROBE = (
    _part("square", (0.3, 0.5, 0.95), -42, 0, 44, 30),
    _part("circle", (0.45, 0.85, 0.55), 0, 0, 42, 42),
    _part("square", (0.3, 0.5, 0.95), 42, 0, 44, 30),
)
# Four bars just inside the picture's border.
_WALLS = tuple(
    _part("square", (0.42, 0.4, 0.55), *box)
    for box in ((320, 18, 620, 16), (320, 462, 620, 16), (18, 240, 16, 456), (622, 240, 16, 456))
)
# The share of its velocity that a body keeps after a second. It stops the kicks from adding up to high speeds.
_DAMPING = 0.9
# The frames between kicks: often enough that the scene never comes to rest.
_KICK_EVERY = 3 * FPS
# The speed after a kick, in pixels a second. That is under 4 pixels a frame, which is easy to track.
_KICK_SPEED = 110


class DriftTable:
    """A world of drifting bodies, seen from above. The slowest is kicked every few seconds, so it never settles."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._space = pymunk.Space()
        self._things: list[tuple[pymunk.Body, tuple[Instance, ...]]] = []
        glow = np.add.outer(np.linspace(0, 10, HEIGHT), np.linspace(0, 12, WIDTH))[..., None] * (1.5, 0.7, 0.6)
        self._backgrounds = [(glow + self._rng.normal((26, 14, 12), 2, glow.shape)).astype(np.uint8) for _ in range(4)]
        ship = self._add(_SHIP, 330 + 250j)
        ship.angle, ship.angular_velocity = 0.4, 0.3
        for place, size in ((545 + 85j, 74), (95 + 395j, 56), (560 + 410j, 44)):
            self._add((_part("circle", (0.62, 0.56, 0.5), 0, 0, size, size),), place)
        self._add(_PROBE, 150 + 130j).angular_velocity = -0.2
        self._loose, self._frames, self._space.damping = [body for body, _ in self._things], 0, _DAMPING
        for wall in _WALLS:
            self._add((wall,), 0j).body_type = pymunk.Body.STATIC
        for body in self._loose[1:]:
            self._kick(body)

    def step(self) -> None:
        """Advances the world by one frame."""
        self._frames += 1
        if self._frames % _KICK_EVERY == 0:
            self._kick(min(self._loose, key=lambda body: body.velocity.length))
        for _ in range(_SUBSTEPS):
            self._space.step(1 / FPS / _SUBSTEPS)

    def truth(self) -> list[Instance]:
        """Returns every primitive at its true pose."""
        return [
            part.moved(complex(*body.local_to_world((part.x, part.y))), body.angle)
            for body, parts in self._things
            for part in parts
        ]

    def picture(self) -> Array:
        """Renders the world as a BGR picture, on a noisy background."""
        picture = self._backgrounds[self._rng.integers(len(self._backgrounds))].copy()
        for part in self.truth():
            paint(picture, part)
        return picture

    def _kick(self, body: pymunk.Body) -> None:
        body.velocity = pymunk.Vec2d(_KICK_SPEED, 0).rotated(self._rng.uniform(0, 2 * np.pi))

    def _add(self, parts: tuple[Instance, ...], place: complex) -> pymunk.Body:
        body = pymunk.Body()
        shapes = [
            pymunk.Circle(body, part.width / 2, (part.x, part.y))
            if part.symbol == "circle"
            else pymunk.Poly(body, polygons.as_pairs(geometry.outline(part)).tolist())
            for part in parts
        ]
        for shape in shapes:
            shape.density, shape.elasticity, shape.friction = 1, _ELASTICITY, _FRICTION
        self._space.add(body, *shapes)
        body.position = (place.real, place.imag)
        self._things.append((body, parts))
        return body
