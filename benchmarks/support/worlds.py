"""Simulated tables with physical laws to learn, and a camera that films them.

Each world in `WORLDS` is a function that takes a random generator, and returns a new arrangement of bodies and the
table's laws. Lengths are in pixels, and positions are complex numbers.
"""

import cmath
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pymunk

from vividnet_ros.capsules.training import textures
from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.model import COLOURS, Instance, Observation
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.shapes import SHAPES
from vividnet_ros.sim.tabletop import FPS, Tabletop, TabletopBody, TabletopLaws

RED, GREEN, BLUE, YELLOW = (0.85, 0.2, 0.15), (0.15, 0.6, 0.25), (0.15, 0.3, 0.85), (0.95, 0.8, 0.1)
BROWN, VIOLET = (0.35, 0.2, 0.1), (0.55, 0.15, 0.65)
MIDDLE = 320 + 240j


@dataclass(frozen=True, kw_only=True)
class UnnamedLaws(TabletopLaws):
    """Laws for which the physics model has no parameter.

    `restitution` maps an impact's closing speed to its restitution. `blue_acceleration` maps a blue body's velocity to
    its acceleration.
    """

    restitution: Callable[[float], float] | None = None
    blue_acceleration: Callable[[complex], complex] = lambda velocity: 0j


def table_of(things, laws):
    """Returns the simulation of these things, which also obeys `UnnamedLaws`."""
    table = Tabletop(things, laws)
    if not isinstance(laws, UnnamedLaws):
        return table

    def bounce(arbiter, *_):
        first, second = arbiter.bodies
        arbiter.restitution = laws.restitution(abs((first.velocity - second.velocity).dot(arbiter.normal)))

    def accelerate(body, gravity, damping, seconds):
        extra = laws.blue_acceleration(complex(*body.velocity))
        pymunk.Body.update_velocity(body, (gravity.x + extra.real, gravity.y + extra.imag), damping, seconds)

    if laws.restitution:
        table.space.on_collision(pre_solve=bounce)
    for thing, body in zip(things, table.bodies, strict=True):
        if thing.parts[0].colour == BLUE:
            body.velocity_func = accelerate
    return table


def part(symbol, colour, width, height=None, place=0j, angle=0.0):
    """Returns a filled primitive with its centre at `place`."""
    attributes = {**dict(zip(COLOURS, colour, strict=True)), "stroke": 0.0}
    item = Instance(symbol, SHAPES[symbol].symbol_id, width=width, height=height or width, attributes=attributes)
    return replace(item, symmetry=SHAPES[symbol].symmetry(item)).moved(place, angle)


def cushions(**material):
    """Returns four static walls around a 640x480 table."""
    places = ((570, 18, 320 + 20j), (570, 18, 320 + 460j), (18, 410, 20 + 240j), (18, 410, 620 + 240j))
    return [TabletopBody((part("square", BROWN, *place),), static=True, **material) for place in places]


def thrown(rng, things, parts, speed=170.0, **material):
    """Adds a body of these parts to `things`, at a random free place with a random motion. Returns `things`."""
    while True:
        place, turn = complex(rng.uniform(70, 570), rng.uniform(70, 410)), rng.uniform(0, 7)
        placed = [item.moved(place + item.centre * cmath.rect(1, turn), turn) for item in parts]
        others = [old for thing in things for old in thing.parts]
        if all(geometry.gap(new, old) > 8 for new in placed for old in others):
            break
    velocity, turning = (
        cmath.rect(speed * rng.uniform(0.5, 1.5), rng.uniform(0, 7)),
        len(parts) > 1 or parts[0].symmetry,
    )
    placed[0] = placed[0].moving(velocity, rng.normal(0, 1.5) * bool(turning))
    things.append(TabletopBody(tuple(placed), **material))
    return things


def pucks(rng):
    """Light and heavy discs that slow on a dry table."""
    things = cushions(restitution=0.7)
    for colour, density in ((RED, 1), (RED, 1), (BLUE, 3), (BLUE, 3)):
        thrown(rng, things, [part("circle", colour, rng.uniform(42, 56))], 240, density=density, restitution=0.9)
    return things, TabletopLaws(table_friction=55)


def shapes(rng):
    """A box, a triangle, a disc and a concave tee, with drag."""
    things, material = cushions(restitution=0.75, friction=0.3), {"restitution": 0.75, "friction": 0.3}
    # The stem starts inside the bar, or a seam would be drawn between them.
    tee = [part("square", GREEN, 84, 26, -20j), part("square", GREEN, 26, 56, 19j)]
    thrown(rng, things, tee, **material)
    thrown(rng, things, [part("square", BLUE, 70, 42)], density=2, **material)
    thrown(rng, things, [part("triangle", YELLOW, 66, 56)], **material)
    return thrown(rng, things, [part("circle", RED, 48)], **material), TabletopLaws(drag=0.35)


def tilted(rng):
    """Three discs on a tilted table, where gravity pulls towards a corner."""
    things = cushions(restitution=0.85, friction=0.0)
    for colour in (RED, GREEN, GREEN):
        thrown(rng, things, [part("circle", colour, 46)], restitution=0.85, friction=0.0)
    return things, TabletopLaws(gravity=-130 + 210j)


def charges(rng):
    """Charged discs. Red repels red and attracts blue, and yellow is neutral."""
    things = cushions(friction=0.0)
    for colour, charge in ((RED, 1300), (RED, 1300), (BLUE, -700), (YELLOW, 0)):
        thrown(rng, things, [part("circle", colour, 48)], 120, friction=0.0, charge=charge)
    return things, TabletopLaws(drag=0.2)


def figure_eight(rng):
    """The thesis's windmill: a figure-eight that is pinned at its middle, and two discs that strike it."""
    arm = cmath.rect(44, rng.uniform(0, 7))
    eight = tuple(part("circle", GREEN, 100, place=MIDDLE + way * arm) for way in (-1, 1))
    things = [*cushions(), TabletopBody(eight, density=0.4, pivot=MIDDLE)]
    for _ in range(2):
        thrown(rng, things, [part("circle", RED, 44)], 220)
    return things, TabletopLaws(drag=0.25)


def bowl(rng):
    """Two discs on a warped table, whose slope varies from place to place."""
    things = cushions(friction=0.0)
    for colour in (RED, BLUE):
        thrown(rng, things, [part("circle", colour, 46)], 130, friction=0.0)
    return things, TabletopLaws(
        drag=0.2, field=lambda place: 90 * np.sin((350 - place.real) / 130) + 0.7j * (220 - place.imag)
    )


def door(rng):
    """A bar on a hinge at its end, and a block on a rail."""
    hinge, angle = 250 + 200j, rng.uniform(0, 7)
    bar = part("square", GREEN, 150, 24, hinge + cmath.rect(63, angle), angle)
    block = part("square", BLUE, 70, 46, complex(500, rng.uniform(140, 340)), np.pi / 2)
    things = [*cushions(), TabletopBody((bar,), pivot=hinge), TabletopBody((block,), axis=1j)]
    for _ in range(3):
        thrown(rng, things, [part("circle", RED, 44)], 240)
    return things, TabletopLaws(drag=0.3)


def flail(rng):
    """Two bars on a hinge between them, and a pair of primitives that are fixed to each other."""
    place, first = MIDDLE + complex(*rng.uniform(-50, 50, 2)), rng.uniform(0, 7)
    angles, velocity, bars = (first, first + rng.uniform(2.2, 4.1)), complex(*rng.normal(0, 50, 2)), []
    for colour, length, angle, spin in zip((GREEN, BLUE), (110, 80), angles, rng.normal(0, 0.7, 2), strict=True):
        arm = cmath.rect(length / 2 + 6, angle)
        bars.append(part("square", colour, length, 24, place + arm, angle).moving(velocity + 1j * spin * arm, spin))
    things = [*cushions(), TabletopBody((bars[0],)), TabletopBody((bars[1],), pivot=place, holder=4)]
    thrown(rng, things, [part("square", VIOLET, 50, 36, -24), part("circle", YELLOW, 40, place=25)], 130)
    return thrown(rng, things, [part("circle", RED, 44)], 200), TabletopLaws(drag=0.3)


def felt(rng):
    """Sticky discs that bounce well only when struck hard. The felt's nap slows the blue ones along one diagonal."""
    things, nap = cushions(friction=0.0), cmath.rect(1, 0.6)
    for colour in (RED, RED, BLUE, BLUE):
        thrown(rng, things, [part("circle", colour, 52)], 240, friction=0.0)
    return things, UnnamedLaws(
        drag=0.15,
        restitution=lambda speed: 0.95 - 0.6 * np.exp(-speed / 150),
        blue_acceleration=lambda velocity: -0.8 * nap * (velocity / nap).real,
    )


WORLDS = {world.__name__: world for world in (pucks, shapes, tilted, charges, figure_eight, bowl, door, flail, felt)}


def played(things, laws, frames, meddle=lambda table, frame: None):
    """Simulates the world, and returns the true primitives in each frame.

    `meddle(table, frame)` is called before each step, and may disturb the bodies.
    """
    table, truths = table_of(things, laws), []
    for frame in range(frames):
        truths.append(table.truth())
        meddle(table, frame)
        table.step()
    return truths


class Camera:
    """Films a grained table under uneven light, with sensor noise."""

    def __init__(self, rng):
        self._rng, self._table = rng, 175 + 5 * textures.noise(rng, (480, 640), 3, 6) * np.ones(3)
        self._light = 1 + 0.05 * textures.noise(rng, (480, 640), 200)

    def __call__(self, truth):
        picture = self._table.astype(np.uint8)
        for item in truth:
            paint(picture, item)
        noise = 2.5 * self._rng.standard_normal(picture.shape, dtype=np.float32)
        return (picture * self._light + noise).clip(0, 255).astype(np.uint8)


def tracked(rng, truths, episode, noise=0.05):
    """Returns the observations that a tracker would make of the true frames, without rendering pictures.

    Positions have `noise` px of noise. Discs have no angle or spin, since a camera cannot see those.
    """

    def seen(item, track):
        turn = rng.normal(0, 2 * noise / item.size) if item.symmetry else -item.angle
        item = item.moved(item.centre + complex(*rng.normal(0, noise, 2)), turn)
        velocity = item.velocity + complex(*rng.normal(0, 40 * noise, 2))
        return replace(item.moving(velocity, item.spin * bool(item.symmetry)), track=track, position_sigma=2 * noise)

    return [
        Observation(
            tuple(seen(item, 100 * episode + index) for index, item in enumerate(truth)),
            stamp_ns=round(frame * 1e9 / FPS),
            source="camera",
            sequence=frame,
            episode=episode,
        )
        for frame, truth in enumerate(truths)
    ]
