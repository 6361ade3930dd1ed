"""Turns each of a scene's objects into a rigid body in space, with its learnt and stated properties."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.names import name_of
from vividnet_ros.physics.model import statements
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.joint_matching import GROUND_INDEX
from vividnet_ros.physics.model.materials import GRAVITY, SolidProperties, solid_properties
from vividnet_ros.physics.model.physics_model import JointType, Material, PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.marks import is_only_marks, unmarked_leaves
from vividnet_ros.scene.model import METRES, PIXEL, Instance, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN, LIMB
from vividnet_ros.scene.solid import CYLINDER, SPHERE, Solid
from vividnet_ros.scene.spatial.contact import CONTACT_TOLERANCE, heights
from vividnet_ros.scene.spatial.convex_pieces import convex_volume, pieces_of, prisms_of
from vividnet_ros.scene.spatial.rigid_motion import state_of
from vividnet_ros.scene.spatial.rotations import composed, from_angles, inverted, matrix_of, rotated

# The height of a flat object with no `depth`, in metres. It is that of the plate whose mass a flat object has.
_PLATE_HEIGHT = 0.01
# A cushion or a pusher with no `depth` stands this far above the tallest object, so that it meets all of them.
_FIXTURE_CLEARANCE = 0.05
# A belt reaches from this far beneath the surface to this far above it, so that things touch it and not the table.
_BELT_LEVELS = (-0.02, 0.0002)
# A pusher hangs this far above the surface, so that it does not rub on it.
_PUSHER_LIFT = 0.001
# A belt's coefficient of friction, as in the plane.
_BELT_FRICTION = 0.4
# A cylinder lies if its axis has less than this slope. A spin under this share of a roll's counts as none.
_MAX_LYING_SLOPE, _NO_SPIN = 0.1, 0.05
# The limits on a solid's sides, on any distance from the origin in metres, and on a speed in m/s. Beyond them the time
# step or the precision is too coarse.
MIN_SIDE, MAX_LENGTH, MAX_SPEED = 0.0005, 100.0, 50.0


class Mount(Enum):
    """What holds a body. A `DRIVEN` one keeps its velocity, whatever it touches."""

    FREE = "free"
    STATIC = "static"
    DRIVEN = "driven"
    PINNED = "pinned"
    SLIDING = "sliding"


@dataclass(frozen=True, eq=False)
class RigidBody:
    """One object, in metres. Its frame is its solid's, or for a flat object lies on the surface beneath its centre.

    `state` is that frame's `SOLID_STATE`. The `pieces` are in that frame, and each has one of the `masses`. `imbalance`
    moves the centre of mass, also in that frame. A joint is at the `pivot` or along the `rail`, both in the scene's
    frame. Nothing collides with a body that is not `solid`.
    """

    item: Instance
    state: Array
    pieces: tuple[Solid, ...]
    masses: Array
    material: Material
    mount: Mount = Mount.FREE
    pivot: complex = 0j
    rail: complex = 1 + 0j
    solid: bool = True
    belt_speed: float = 0.0
    imbalance: Array = field(default_factory=lambda: np.zeros(3))

    @property
    def name(self) -> str:
        return f"{self.item.label or name_of(self.item)} #{self.item.track}"

    @property
    def is_fixed(self) -> bool:
        """Whether no force moves it."""
        return self.mount in (Mount.STATIC, Mount.DRIVEN)

    @property
    def radius(self) -> float:
        """The radius of a ball about its origin that holds it."""
        return max(math.hypot(*piece.position) + math.hypot(*piece.size) / 2 for piece in self.pieces)


def up_in(scene: Observation) -> float:
    """Returns the sign of z above the surface."""
    heights = (leaf.solid.position[2] for leaf in scene.leaves() if leaf.solid)
    return math.copysign(1, next(heights, 1 if scene.y_up else -1))


def gravity_in(scene: Observation, model: PhysicsModel) -> Array:
    """Returns the acceleration of gravity. Only a statement about the world gives it a part along the surface."""
    stated = statements.of_world(model) if model.unit == scene.unit else {}
    along = np.array([stated.get("gravity_x", 0.0), stated.get("gravity_y", 0.0)]) * _metres_in(scene)
    return np.append(along, -up_in(scene) * GRAVITY)


def bodies_of(scene: Observation, model: PhysicsModel) -> list[RigidBody]:
    """Returns a body for each of the scene's objects, in order. A flat object becomes a prism."""
    model, up = model.in_unit(scene.unit), up_in(scene)
    properties = solid_properties(model, scene.objects)
    flat = tuple(root for root in scene.objects if not any(leaf.solid for leaf in root.leaves()))
    assembly = Assembly(replace(scene, objects=flat), model) if flat else None
    tallest = _metres_in(scene) * max((heights(root)[1] for root in scene.objects), default=0.0)
    bodies = [
        _flat_body(root, assembly, up, tallest)
        if assembly and any(root is other for other in flat)
        else _solid_body(root, properties, up)
        for root in scene.objects
    ]
    for body in bodies:
        _check(body)
    return bodies


def is_lying(solid: Solid) -> bool:
    """Returns whether the solid's own z is level."""
    return bool(abs(matrix_of(solid.orientation)[2, 2]) < _MAX_LYING_SLOPE)


def _metres_in(scene: Observation) -> float:
    """Returns the length of the scene's unit. A pixel counts as about a millimetre."""
    return 1.0 if scene.unit == METRES else PIXEL[METRES]


def _check(body: RigidBody) -> None:
    sides = [side for leaf in body.item.leaves() if leaf.solid for side in leaf.solid.size]
    for wrong, cause in (
        (min(sides, default=1.0) < MIN_SIDE, f"has a side under the limit of {MIN_SIDE:g} m"),
        (np.abs(body.state[:3]).max() + body.radius > MAX_LENGTH, f"reaches past the limit of {MAX_LENGTH:g} m"),
        (
            max(math.hypot(*body.state[7:10]), body.radius * math.hypot(*body.state[10:])) > MAX_SPEED,
            f"moves faster than the limit of {MAX_SPEED:g} m/s",
        ),
    ):
        if wrong:
            raise VividNetError(f"{body.name} {cause} for simulating solids", Status.OVER_LIMIT)


def _state(root: Instance) -> Array:
    if root.solid:
        return _rolling(state_of(root.solid), root.solid) if len(root.leaves()) == 1 else state_of(root.solid)
    return np.array([root.x, root.y, 0, *from_angles(0, 0, root.angle), root.vx, root.vy, 0, 0, 0, root.spin])


def _rolling(state: Array, solid: Solid) -> Array:
    """Makes a ball or a lying cylinder roll if it moves on the surface with no spin, which no camera sees."""
    if solid.shape not in (SPHERE, CYLINDER) or abs(abs(state[2]) - solid.size[0] / 2) > CONTACT_TOLERANCE:
        return state
    if solid.shape == CYLINDER and not is_lying(solid):
        return state
    axis = matrix_of(solid.orientation)[:, 2]
    # The directions about which it can roll.
    free = np.outer(axis, axis) if solid.shape == CYLINDER else np.diag([1.0, 1.0, 0.0])
    rolling = free @ np.array([-state[8], state[7], 0]) / math.copysign(solid.size[0] / 2, state[2])
    if np.linalg.norm(free @ state[10:]) < _NO_SPIN * np.linalg.norm(rolling):
        state[10:] += rolling - free @ state[10:]
    return state


def _in_frame(pieces: Sequence[Solid], state: Array) -> tuple[Solid, ...]:
    """Returns the pieces as seen from the frame that has this state."""
    back, own = inverted(state[3:7]), np.array([state_of(piece)[:7] for piece in pieces])
    poses = zip(rotated(back, own[:, :3] - state[:3]).tolist(), composed(back, own[:, 3:]).tolist(), strict=True)
    return tuple(
        Solid(piece.shape, tuple(position), tuple(orientation), piece.size, vertices=piece.vertices)
        for piece, (position, orientation) in zip(pieces, poses, strict=True)
    )


def _shared(mass: float, pieces: Sequence[Solid]) -> Array:
    volumes = np.array(list(map(convex_volume, pieces)))
    return mass * volumes / volumes.sum()


def _solid_body(root: Instance, properties: Mapping[int, SolidProperties], up: float) -> RigidBody:
    leaves = [leaf for leaf in root.leaves() if leaf.solid]
    found, state = [properties[id(leaf)] for leaf in leaves], _state(root)
    pieces = [pieces_of(leaf, up) for leaf in leaves]
    main, stated = max(found, key=lambda each: each.mass), {n: v for each in found for n, v in each.stated.items()}
    joints = {JointType.PINNED.value, JointType.SLIDING.value}
    of_parts = any(each.stated.get(name, 0) != stated.get(name, 0) for each in found for name in joints)
    if LIMB in stated:
        # Parts that a verb moves are held in the pose in which they are.
        stated = {name: value for name, value in stated.items() if name not in joints}
    elif stated.get("holder") or of_parts:
        raise VividNetError(
            f"{name_of(root)} {root.handle} has a joint to another body, but a solid can only be joined to the table"
        )
    wanted = {DRIVEN: float(bool(main.kind and main.kind.pushes))} | stated
    mount = next((mount for mount in Mount if wanted.get(mount.value, 0) >= 0.5), Mount.FREE)
    arm = complex(stated.get("pivot_x", 0.0), stated.get("pivot_y", 0.0))
    return RigidBody(
        root,
        state,
        _in_frame([piece for group in pieces for piece in group], state),
        np.concatenate([_shared(each.mass, group) for each, group in zip(found, pieces, strict=True)]),
        main.material,
        Mount.STATIC if BELT_SPEED in stated else mount,
        root.centre + arm * cmath.rect(1, root.angle),
        cmath.rect(1, stated.get("slide_angle", root.angle + cmath.phase(arm))),
        stated.get("solid", 1.0) >= 0.5,
        stated.get(BELT_SPEED, 0.0),
    )


def _flat_body(root: Instance, assembly: Assembly, up: float, tallest: float) -> RigidBody:
    """Returns a prism with the properties that the object has in the plane."""
    scale, index = _metres_in(assembly.scene), assembly.main_body(root)
    body, item = assembly.bodies[index], Similarity(scale=scale).instance(root)
    is_belt, state = BELT_SPEED in body.stated, _state(item)
    grounded = (joint for joint in assembly.joints if joint.holder == GROUND_INDEX and joint.held[0] in body.members)
    if joint := next(grounded, None):
        mount = Mount(joint.hold.value)
    else:
        mount = Mount.FREE if body.moves else Mount.PINNED if body.turns else Mount.STATIC
    mount = Mount.DRIVEN if assembly.driven[index] else Mount.STATIC if is_only_marks(root) else mount
    pieces = []
    for leaf in unmarked_leaves(item):
        height = heights(leaf)[1] or (tallest + _FIXTURE_CLEARANCE if is_fixture(root) else _PLATE_HEIGHT)
        low, high = _BELT_LEVELS if is_belt else (min(_PUSHER_LIFT, height / 2) * (mount is Mount.DRIVEN), height)
        pieces += prisms_of(leaf, up * low, up * high)
    restitution, friction, table_friction, mass = (
        trait.stated(body.traits[trait])
        for trait in (Trait.RESTITUTION, Trait.FRICTION, Trait.TABLE_FRICTION, Trait.MASS)
    )
    # With the plane's default of no friction, a flat thing would never come to rest.
    if not (table_friction or "table_friction" in body.stated or body.row):
        table_friction = Material().table_friction / scale
    material = Material(restitution=restitution, friction=friction, table_friction=scale * table_friction)
    return RigidBody(
        item,
        state,
        _in_frame(pieces, state),
        _shared(mass, pieces),
        replace(material, restitution=0.0, friction=_BELT_FRICTION) if is_belt else material,
        mount,
        scale * (joint.place if joint else body.centre),
        (joint and joint.axis) or 1 + 0j,
        (is_belt or bool(assembly.solid[body.members].any())) and not is_only_marks(root),
        scale * body.stated.get(BELT_SPEED, 0.0),
    )
