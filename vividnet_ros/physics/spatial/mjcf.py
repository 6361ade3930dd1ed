"""Writes rigid bodies as a model in MJCF, which is MuJoCo's XML format."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.model.materials import GRAVITY
from vividnet_ros.physics.spatial.rigid_bodies import Mount, RigidBody
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SPHERE, Solid
from vividnet_ros.scene.spatial.rotations import composed, inverted, rotated

# The time step in seconds. An impact lasts about ten steps.
TIME_STEP = 0.002
# A contact's stiffness per unit of mass, in 1/s². With a stiffer one, a heap chatters.
_STIFFNESS = 20_000.0
# The rate at which friction stops a slip, in 1/s. At the rate of a dead impact, MuJoCo makes a sliding body hop.
_SLIP_DAMPING = 200.0
# How much harder friction is than the contact itself. With less, a leaning solid creeps by a millimetre a second.
_FRICTION_HARDNESS = 150
# The share of a contact's wanted acceleration that the solver gives: 0.7 at first, and 0.98 from a depth of 0.5 mm. A
# stack sinks by a tenth of a millimetre. With harder contacts it would chatter for ever.
_IMPEDANCE = "0.7 0.98 0.0005 0.5 1"
# A round piece's resistance to rolling and to spinning, as a share of its radius. These are about wood's on wood.
_ROLLING, _SPINNING = 0.005, 0.02
# The share of a body's mass that is moved to give it its `imbalance`.
_BALANCE_SHARE = 0.1
# The limit on the pairs of convex pieces that can touch. Each is looked at in every step.
MAX_PAIRS = 20_000
# A finger waits this far above the surface, in metres, which is beyond every body.
PARKED = 1000.0


@dataclass(frozen=True, eq=False)
class Layout:
    """What a model holds. `up` is the sign of z above the surface. The `apart` pairs of bodies never collide.

    The bodies are followed by `fingers` capsules, each with room for this `finger_size`: a radius and a half length.
    """

    bodies: Sequence[RigidBody]
    gravity: Array
    apart: Collection[tuple[int, int]] = ()
    fingers: int = 0
    finger_size: tuple[float, float] = (0.0, 0.0)

    @property
    def up(self) -> float:
        return -math.copysign(1, self.gravity[2])


def mjcf_of(layout: Layout, for_users: bool = False) -> str:
    """Returns the model. Each pair of pieces that can touch is listed, since MuJoCo combines materials differently.

    In a model `for_users`, a static body has no joint, the bodies also collide with any that are added, and the key
    frame `start` has the velocities. Otherwise every body has a joint, and `World` holds the fixed ones.
    """
    bodies, root = layout.bodies, Element("mujoco", model="vividnet")
    _add(root, "compiler", angle="radian")
    _add(
        root,
        "option",
        timestep=TIME_STEP,
        gravity=layout.gravity,
        cone="elliptic",
        impratio=_FRICTION_HARDNESS,
        integrator="implicitfast",
    )
    defaults = _add(root, "default")
    _add(defaults, "geom", contype=int(for_users), conaffinity=int(for_users))
    _add(defaults, "pair", solimp=_IMPEDANCE, solreffriction=(0, -_SLIP_DAMPING))
    assets, world, contacts = (_add(root, tag) for tag in ("asset", "worldbody", "contact"))
    _add(world, "geom", name="table", type="plane", size=(0, 0, 0.1), zaxis=(0, 0, layout.up), friction=0)
    geoms = [_add_body(world, assets, body, for_users) for body in bodies]
    pairs = [
        (a, b)
        for a, b in combinations(range(len(bodies)), 2)
        if bodies[a].solid and bodies[b].solid and (a, b) not in layout.apart
        if not (bodies[a].mount is Mount.STATIC and bodies[b].mount is Mount.STATIC)
    ]
    if (count := sum(len(geoms[a]) * len(geoms[b]) for a, b in pairs)) > MAX_PAIRS:
        raise VividNetError(f"{count} pairs of convex pieces are over the limit of {MAX_PAIRS}", Status.OVER_LIMIT)
    for body, own in zip(bodies, geoms, strict=True):
        if body.mount is Mount.FREE:
            material = body.material
            _add_pairs(contacts, [("table", 0.0)], own, material.table_friction / GRAVITY, material.restitution)
    for a, b in pairs:
        one, other = bodies[a].material, bodies[b].material
        friction, restitution = (one.friction * other.friction) ** 0.5, (one.restitution * other.restitution) ** 0.5
        _add_pairs(contacts, geoms[a], geoms[b], friction, restitution)
    heaviest = max((body.masses.sum() for body in bodies), default=1.0)
    for number in range(layout.fingers):
        finger, name = _add(world, "body", pos=(0, 0, layout.up * PARKED)), f"finger {number}"
        _add(finger, "freejoint")
        _add(finger, "geom", name=name, type="capsule", size=layout.finger_size, mass=10 * heaviest)
        for body, own in zip(bodies, geoms, strict=True):
            if body.solid and not body.is_fixed:
                _add_pairs(contacts, [(name, 0.0)], own, body.material.friction, 0.0)
    if for_users:
        for a, b in layout.apart:
            _add(contacts, "exclude", body1=bodies[a].name, body2=bodies[b].name)
        _add(world, "light", directional="true", dir=(0.3, 0.4, -layout.up))
        velocities = [value for body in bodies if body.mount is not Mount.STATIC for value in joint_velocity(body)]
        _add(_add(root, "keyframe"), "key", name="start", **{"qvel": velocities} if velocities else {})
        indent(root)
    return tostring(root, encoding="unicode")


def joint_velocity(body: RigidBody, twist: Array | None = None) -> Array:
    """Returns the velocity of a body's joint that is nearest to a twist, by default its own."""
    twist = body.state[7:] * (body.mount is not Mount.STATIC) if twist is None else twist
    if body.mount is Mount.PINNED:
        return twist[5:]
    if body.mount is Mount.SLIDING:
        return np.array([twist[0] * body.rail.real + twist[1] * body.rail.imag])
    return np.append(twist[:3], rotated(inverted(body.state[3:7]), twist[3:]))


def _add(parent: Element, tag: str, **values: Any) -> Element:
    return SubElement(parent, tag, {name: _text(value) for name, value in values.items()})


def _text(value: str | float | Iterable[float]) -> str:
    if isinstance(value, str):
        return value
    return " ".join(f"{number:.9g}" for number in (value if isinstance(value, Iterable) else (value,)))


def _quaternion(orientation: Iterable[float]) -> tuple[float, ...]:
    """Returns a quaternion in MuJoCo's order, with w first."""
    x, y, z, w = orientation
    return w, x, y, z


def _add_body(world: Element, assets: Element, body: RigidBody, for_users: bool) -> list[tuple[str, float]]:
    """Adds a body. Returns the name of each of its geoms, with its radius if it can roll, or else 0."""
    element = _add(world, "body", name=body.name, pos=body.state[:3], quat=_quaternion(body.state[3:7]))
    back = inverted(body.state[3:7])
    if body.mount is Mount.PINNED:
        arm = np.array([body.pivot.real, body.pivot.imag, body.state[2]]) - body.state[:3]
        _add(element, "joint", type="hinge", pos=rotated(back, arm), axis=rotated(back, np.array([0, 0, 1.0])))
    elif body.mount is Mount.SLIDING:
        _add(element, "joint", type="slide", axis=rotated(back, np.array([body.rail.real, body.rail.imag, 0])))
    elif not (for_users and body.mount is Mount.STATIC):
        _add(element, "freejoint")
    if for_users and body.mount is Mount.DRIVEN:
        element.set("gravcomp", "1")
    geoms, share = [], _BALANCE_SHARE * body.imbalance.any()
    for number, (piece, mass) in enumerate(zip(body.pieces, body.masses.tolist(), strict=True)):
        name, values = f"{body.name} {number}", dict[str, Any]()
        if piece.shape == HULL:
            _add(assets, "mesh", name=name, vertex=np.multiply(piece.vertices, piece.size).ravel())
        if body.belt_speed:
            along = np.array([math.cos(body.item.angle), math.sin(body.item.angle), 0]) * body.belt_speed
            # A mesh's own axes are MuJoCo's choice, so the belt is a box around it.
            piece = Solid(BOX, piece.position, piece.orientation, piece.size) if piece.shape == HULL else piece
            own = rotated(inverted(composed(body.state[3:7], np.array(piece.orientation))), along)
            values["surfacevel"] = (*own, 0, 0, 0)
        if for_users:
            values |= {"rgba": (*body.item.leaves()[0].colour, 1), "friction": body.material.friction}
            values |= {} if body.solid else {"contype": 0, "conaffinity": 0}
        values |= {"pos": piece.position, "quat": _quaternion(piece.orientation), "mass": mass * (1 - share)}
        _add(element, "geom", name=name, **_shape(piece, name), **values)
        geoms.append((name, piece.size[0] / 2 * (piece.shape in (CYLINDER, SPHERE))))
    if share:
        middle = np.average([piece.position for piece in body.pieces], axis=0, weights=body.masses)
        hidden = {"contype": 0, "conaffinity": 0, "group": 5, "size": body.radius / 2}
        _add(element, "geom", pos=middle + body.imbalance / share, mass=share * body.masses.sum(), **hidden)
    return geoms


def _shape(piece: Solid, mesh: str) -> dict[str, Any]:
    if piece.shape == HULL:
        return {"type": "mesh", "mesh": mesh}
    x, y, z = (side / 2 for side in piece.size)
    return {"type": piece.shape, "size": {BOX: (x, y, z), CYLINDER: (x, z), SPHERE: (x,)}[piece.shape]}


def _add_pairs(
    contacts: Element,
    ones: Sequence[tuple[str, float]],
    others: Sequence[tuple[str, float]],
    friction: float,
    restitution: float,
) -> None:
    solref = _text((-_STIFFNESS, -float(np.interp(restitution, *_damping_curve()))))
    for (one, radius), (other, other_radius) in product(ones, others):
        # MuJoCo's friction cone needs a positive coefficient.
        sliding, radius = max(friction, 1e-4), max(radius, other_radius)
        rolling = (_SPINNING * radius, _ROLLING * radius, _ROLLING * radius) if radius else ()
        values = {"condim": "6" if radius else "3", "friction": _text((sliding, sliding, *rolling)), "solref": solref}
        SubElement(contacts, "pair", {"geom1": one, "geom2": other, **values})


@cache
def _damping_curve() -> tuple[Array, Array]:
    """Returns restitutions in ascending order, and the damping of a contact that gives each.

    MuJoCo has no restitution. So a point is bounced off its spring and damper, from several phases of the time step.
    """
    damping = np.linspace(1 / TIME_STEP, 0, 41)
    depth = np.tile(np.linspace(0.05, 0.95, 10) * TIME_STEP, (len(damping), 1))
    speed = np.ones_like(depth)
    for _ in range(100):
        speed -= TIME_STEP * np.maximum(_STIFFNESS * depth + damping[:, None] * speed, 0) * (depth > 0)
        depth += TIME_STEP * speed
    return -speed.mean(axis=1), damping
