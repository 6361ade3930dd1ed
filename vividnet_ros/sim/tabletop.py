"""A simulated table whose physical laws can be chosen, for testing how well they are learnt."""

import cmath
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import permutations

import pymunk

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons

# The frames a second of every simulated world, as for a usual camera.
FPS = 30
# pymunk's steps in each frame. With fewer, fast bodies sink into each other or pass through thin walls.
_SUBSTEPS = 16
# A speed, in units a second, that allows only for rounding. Dry friction stops a body completely.
_STILL_SPEED = 1e-6


@dataclass(frozen=True)
class TabletopBody:
    """A rigid body of convex primitives, which starts where they lie and with the motion of the first.

    A `pivot` or a sliding `axis` joins it to the table, or to the thing with the index `holder`. Charges of the same
    sign repel.
    """

    parts: tuple[Instance, ...]
    _: KW_ONLY
    density: float = 1.0
    restitution: float = 0.9
    friction: float = 0.1
    static: bool = False
    solid: bool = True
    pivot: complex | None = None
    axis: complex | None = None
    holder: int | None = None
    charge: float = 0.0


@dataclass(frozen=True, kw_only=True)
class TabletopLaws:
    """The forces that act on the things on a table.

    `drag` is the rate per second at which velocity decays, and `table_friction` is a constant deceleration. `field`
    gives a further acceleration at each place. The force between charges falls with this `power` of their distance.
    """

    gravity: complex = 0j
    drag: float = 0.0
    table_friction: float = 0.0
    field: Callable[[complex], complex] | None = None
    power: float = 2.0


def _pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag


class Tabletop:
    """A pymunk simulation of things under given laws.

    `bodies` has a pymunk body for each thing. `torques` holds motors' torques, by the index of the thing that is
    turned.
    """

    FPS = FPS

    def __init__(self, things: Sequence[TabletopBody], laws: TabletopLaws) -> None:
        self.things, self._laws, self.space = things, laws, pymunk.Space()
        self.space.gravity, self.space.damping = _pair(laws.gravity), cmath.exp(-laws.drag).real
        self.space.collision_slop = 0.02
        self.bodies = [self._add(thing) for thing in things]
        self.torques: dict[int, float] = {}
        self._starts = [complex(*body.position) for body in self.bodies]
        for thing, body in zip(things, self.bodies, strict=True):
            self._add_joints(thing, body, self.space.static_body if thing.holder is None else self.bodies[thing.holder])
        self._loose = [pair for pair in zip(things, self.bodies, strict=True) if not pair[0].static]
        self._charged = list(permutations([pair for pair in self._loose if pair[0].charge], 2))
        for _, body in self._loose if laws.table_friction else ():
            self._add_table_friction(body)

    def step(self) -> None:
        """Advances the simulation by one frame."""
        for _ in range(_SUBSTEPS):
            if self.torques or self._charged or self._laws.field:
                self._apply_forces()
            self.space.step(1 / FPS / _SUBSTEPS)

    @property
    def still(self) -> bool:
        """Whether every body has stopped travelling. Spin does not count."""
        return all(body.velocity.length < _STILL_SPEED for _, body in self._loose)

    def truth(self) -> list[Instance]:
        """Returns every primitive with its true pose and velocity."""
        found = []
        for thing, body, start in zip(self.things, self.bodies, self._starts, strict=True):
            for part in thing.parts:
                arm = (part.centre - start) * cmath.rect(1, body.angle)
                velocity = complex(*body.velocity) + 1j * body.angular_velocity * arm
                found.append(
                    part.moved(complex(*body.position) + arm, body.angle).moving(velocity, body.angular_velocity)
                )
        return found

    def _add(self, thing: TabletopBody) -> pymunk.Body:
        body, first = pymunk.Body(body_type=pymunk.Body.STATIC if thing.static else pymunk.Body.DYNAMIC), thing.parts[0]
        areas = [polygons.area(geometry.outline(part)) for part in thing.parts]
        centre = sum(area * part.centre for area, part in zip(areas, thing.parts, strict=True)) / sum(areas)
        body.position = _pair(centre)
        shapes = [
            pymunk.Circle(body, part.size / 2, _pair(part.centre - centre))
            if part.symbol == "circle"
            else pymunk.Poly(body, polygons.as_pairs(geometry.outline(part) - centre).tolist())
            for part in thing.parts
        ]
        for shape in shapes:
            # pymunk multiplies the two shapes' coefficients.
            shape.elasticity, shape.friction, shape.sensor = (
                thing.restitution**0.5,
                thing.friction**0.5,
                not thing.solid,
            )
            shape.density = 1e-3 * thing.density
        self.space.add(body, *shapes)
        if not thing.static:
            body.velocity = _pair(first.velocity + 1j * first.spin * (centre - first.centre))
            body.angular_velocity = first.spin
        return body

    def _add_joints(self, thing: TabletopBody, body: pymunk.Body, holder: pymunk.Body) -> None:
        joints: list[pymunk.Constraint] = []
        if thing.pivot is not None:
            joints = [pymunk.PivotJoint(holder, body, _pair(thing.pivot))]
        elif thing.axis is not None:
            ends = (holder.world_to_local(_pair(complex(*body.position) + way * thing.axis)) for way in (-1e4, 1e4))
            joints = [
                pymunk.GrooveJoint(holder, body, next(ends), next(ends), (0, 0)),
                pymunk.GearJoint(holder, body, 0, 1),
            ]
        for joint in joints:
            joint.collide_bodies = holder is self.space.static_body
        self.space.add(*joints)

    def _add_table_friction(self, body: pymunk.Body) -> None:
        """Adds dry friction, as joints to the table that slip at a fixed force and torque and never pull back."""
        table, slowing = self.space.static_body, self._laws.table_friction
        sliding, turning = pymunk.PivotJoint(table, body, (0, 0), (0, 0)), pymunk.GearJoint(table, body, 0, 1)
        sliding.max_force, turning.max_force = slowing * body.mass, slowing * (body.moment * body.mass) ** 0.5
        sliding.max_bias = turning.max_bias = 0
        self.space.add(sliding, turning)

    def _apply_forces(self) -> None:
        """Applies the motors, the charges and the field, for one substep."""
        laws = self._laws
        for index, torque in self.torques.items():
            self.bodies[index].torque += torque
        for (thing, body), (other, source) in self._charged:
            apart = body.position - source.position
            body.force += apart * (thing.charge * other.charge / apart.length ** (laws.power + 1))
        if laws.field:
            for _, body in self._loose:
                body.force += _pair(body.mass * laws.field(complex(*body.position)))
