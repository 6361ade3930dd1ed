"""The memory in which the compiled code runs one scene at a time. Each thread has its own."""

from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar.array_table import row_type
from vividnet_ros.physics.planar.networks.interaction_network import SCRATCH_SHAPE
from vividnet_ros.physics.planar.world import World
from vividnet_ros.scene.planar.polygons import Array

# The contacts that there is room for at first, for each body. The room doubles whenever a step needs more.
_CONTACTS_PER_BODY = 16
# The further events that there is room for. The compiled code returns whenever they are full, which takes microseconds.
_SPARE_EVENTS = 512

# A body's state during a step, in which its acceleration is constant.
_STEP_STATE = {
    "position": complex,
    "turn": float,
    "velocity": complex,
    "spin": float,
    "linear": complex,
    "angular": float,
}
# A body while it is simulated. The fields that `world.BODY` has too mean the same.
MOVING_BODY = row_type(
    **_STEP_STATE,  # `linear` and `angular` are its accelerations.
    **dict.fromkeys(("inverse_mass", "inverse_inertia", "gyration", "restitution", "friction", "margin"), float),
    **dict.fromkeys(("drag", "air_drag", "table_friction", "spin_drag", "spin_friction"), float),
    **dict.fromkeys(("size", "sweep", "finger_radius"), float),
    **dict.fromkeys(("impact_kind", "motion_kind"), np.int32),
    heading=complex,  # `turn` as a unit vector. It stays 1 for a disc.
    steady=complex,  # The acceleration from gravity and the planner's force.
    field=complex,  # `steady`, plus the acceleration from pulls and the table's slope.
    angular_push=float,  # The acceleration from the planner's torque.
    surface=complex,  # The velocity of the table or the belt beneath it.
    grip=float,  # The deceleration that this surface's dry friction causes.
    rate=complex,  # What the residual network of φ_O adds to the acceleration, divided by the velocity.
    linear_friction=complex,  # The parts of the accelerations that dry friction causes.
    angular_friction=float,
    linear_change=complex,  # What a solver is about to add to its acceleration, velocity or pose.
    angular_change=float,
    linear_support=complex,  # The parts of the accelerations that lasting contacts cause.
    angular_support=float,
    linear_joint=complex,  # The parts that joints cause.
    angular_joint=float,
    shift=complex,  # The correction of its pose that separates overlapping bodies.
    twist=float,
    travel=float,  # An upper bound on how far any point of its outline has moved so far.
    max_spin=float,  # Upper bounds, during this step, on the spin that moves its outline,
    max_speed=float,  # on the speed of that outline,
    max_travel=float,  # on how far it goes,
    stray=float,  # and on how far the body leaves a straight line.
    recent_impacts=float,  # A count of its impacts, which decays within milliseconds.
    mechanism=np.int32,  # The first of the mobile bodies that joints connect it to.
    **dict.fromkeys(("moves", "turns", "mobile", "limit_surface"), bool),
    absent=bool,  # Whether it is a finger that is not on the table.
    touching=bool,  # Whether it has a lasting contact in this step.
    loaded=bool,  # Whether a lasting contact pressed on it in the last step.
    struck=bool,  # Whether its mechanism has had an impact in this step.
)
# A probe of the receiver and a face of the sender that touch, or may soon touch.
CONTACT = row_type(
    **dict.fromkeys(("sender", "receiver", "probe", "face"), np.int32),
    key=int,  # Identifies the contact from step to step. Contacts are found in ascending order of it.
    sender_arm=complex,  # The arms run from each body's centre of mass to the probe's centre.
    receiver_arm=complex,
    normal=complex,  # Points towards the receiver.
    radius=float,  # The probe's.
    depth=float,  # That of the thinner feature.
    gap=float,  # The distance between the surfaces, which is negative where they overlap.
    bend=float,  # The curvature of the probe's path around a round face. It is negative in a ring, and 0 for a side.
    rate=float,  # The gap's first derivative.
    curve=float,  # Its second derivative.
    time=float,  # The seconds until the gap closes: from the step's start, and from its end once it has been taken.
    speed=float,  # The closing speed at that time.
    velocity=complex,  # At an impact, of the receiver's surface relative to the sender's, with the normal as +x.
    # At a lasting contact, these have one part along the normal, plus i times another along the surface:
    force=complex,
    change=complex,  # What the last iteration added to the force.
    trend=complex,  # The same, with the extrapolation.
    demand=complex,  # The relative acceleration that the force must cancel.
    stiffness=complex,  # The force per unit of relative acceleration.
    sender_lever=complex,  # The torque on each body per unit of force.
    receiver_lever=complex,
    push=float,  # What separates the two where they overlap, in the units of mass times length.
    friction=float,
    turn=np.int32,  # Contacts are solved in ascending order of this.
    firm=bool,  # Whether it can take an impulse. Not so for a corner that is beyond the side or points away.
    lasting=bool,
    begins=bool,  # Whether a lasting contact bore no load in the last step.
    hits=bool,  # Whether it closes within this step.
)
# The force at a lasting contact in the last step, from which the solver starts.
LOAD = row_type(key=int, force=complex)
# One of the two constraints of a joint: the receiver's point may not move from the sender's along `direction`. The
# levers turn each body's spin into that motion. No constraint before `first` shares a mobile body with it.
JOINT_ROW = row_type(
    sender=int, receiver=int, direction=complex, sender_lever=float, receiver_lever=float, first=int, value=float
)
# An impact or the beginning of a lasting contact, between two bodies of a scene. `speed` is the closing speed. `impact`
# counts the scene's impacts from 1, and is 0 for a lasting contact. `slip` is the speed along the surface.
CONTACT_EVENT = row_type(
    scene=int, sender=int, receiver=int, time=float, point=complex, speed=float, slip=float, impact=int
)
# A body's state at the `start` of a step. `closing` is the speed of the slowest impact that ends it, or infinity.
LOGGED_STATE = row_type(start=float, end=float, closing=float, **_STEP_STATE)
# How far the work has come, so that the compiled code can return at any step and later go on.
PROGRESS = row_type(
    scene=int,
    end_scene=int,
    clock=float,
    slop=float,
    max_step=float,
    closing=float,
    steps=int,  # Those taken in this scene so far. The next three are also counted within the scene.
    listed=int,
    actions=int,
    impacts=int,
    loads=int,  # The rows in use in the tables of these three names.
    events=int,
    log=int,
    needed=int,  # The number of contacts that the last step needed room for.
    work=int,  # About how many nanoseconds the present call has taken.
    abandoned=int,  # The number of scenes that ran past their limit of steps.
    **dict.fromkeys(("begun", "varied", "crowded"), bool),
)


class Workspace(NamedTuple):
    """The tables that the compiled code writes to."""

    bodies: Array
    joint_rows: Array
    progress: Array  # One row.
    due: Array  # For each pair of pieces, the sum of its bodies' `travel` before which the two cannot touch.
    contacts: Array
    order: Array  # The rows of the lasting contacts, in the order in which they are solved.
    loads: Array
    events: Array
    joint_factor: Array  # The Cholesky factor of the joint rows' matrix.
    scratch: Array  # For the networks' hidden layers.
    log: Array  # (steps, bodies) states, or empty if none are wanted.

    @classmethod
    def of(cls, world: World, scenes: range, logged_steps: int = 0) -> "Workspace":
        """Returns a workspace that is ready to run these of the world's scenes."""
        bodies, pairs, joints = (
            int((world.scenes[name] @ (-1, 1)).max()) for name in ("bodies", "piece_pairs", "joints")
        )
        progress, room = np.zeros(1, PROGRESS), _CONTACTS_PER_BODY * bodies
        progress["scene"], progress["end_scene"] = scenes.start, scenes.stop
        return cls(
            np.zeros(bodies, MOVING_BODY),
            np.zeros(2 * joints, JOINT_ROW),
            progress,
            np.zeros(pairs),
            *_contact_tables(room),
            np.zeros((2 * joints, 2 * joints)),
            np.zeros(SCRATCH_SHAPE, np.float32),
            np.zeros((logged_steps, bodies), LOGGED_STATE),
        )  # type: ignore[call-arg]

    def enlarged(self) -> "Workspace":
        """Returns the workspace with room for the contacts that it needs. Its events must have been taken out."""
        if (needed := int(self.progress["needed"][0])) < len(self.contacts):
            return self
        contacts, order, loads, events = _contact_tables(2 * needed)
        loads[: len(self.loads)] = self.loads
        return self._replace(contacts=contacts, order=order, loads=loads, events=events)


def _contact_tables(room: int) -> tuple[Array, ...]:
    return (
        np.empty(room, CONTACT),
        np.empty(room, int),
        np.empty(room, LOAD),
        np.empty(room + _SPARE_EVENTS, CONTACT_EVENT),
    )
