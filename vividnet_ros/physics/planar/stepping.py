"""Advances a scene through time, from one impact to the next. Every acceleration is constant during a step.

Here a world and a workspace hold only the rows of the one scene that is running.
"""

import math

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.contacts import (
    MAX_STEP_S,
    bound_motion,
    find_contacts,
    list_event,
    predict_approach,
    sure_time,
    surface_arms,
)
from vividnet_ros.physics.planar.fingers import has_sunk, is_jammed
from vividnet_ros.physics.planar.forces import accelerate_freely, max_step, update_fields, update_surface
from vividnet_ros.physics.planar.impacts import resolve_impacts
from vividnet_ros.physics.planar.joints import connect, constrain_accelerations, constrain_velocities, linearise
from vividnet_ros.physics.planar.resting_contacts import keep_loads, prepare_lasting, separate, solve_lasting
from vividnet_ros.physics.planar.scene_setup import apply_action, load_body
from vividnet_ros.physics.planar.vectors import TINY, heading, norm
from vividnet_ros.physics.planar.workspace import Workspace
from vividnet_ros.physics.planar.world import World
from vividnet_ros.scene.planar.polygons import Array

# The maximum step, in seconds, in a scene with joints, lasting contacts or forces that vary with position. Their forces
# are held constant within a step, so a longer step is less accurate, and a shorter one is slower.
FINE_STEP_S = 1 / 60
# The minimum step, in seconds. It makes the clock advance even if impacts follow each other without a pause.
MIN_STEP_S = 1e-6
# The maximum angle, in radians, through which a body may turn in one step when it could touch another. Gaps are
# predicted to second order, which fails for larger turns.
_MAX_TURN = 0.5
# The maximum angle, in radians, through which a body with a joint or a lasting contact may turn in one step. It is much
# smaller, since their forces keep their direction for the whole step, and would otherwise add energy.
_MAX_HELD_TURN = 0.06
# The share of its size by which a body may be pushed in one step. The direction of the push is held for that long.
_MAX_PUSH = 0.04
# A finger moves by at most this many slops in a step, a quarter of the smallest body, so that it cannot leave a body
# that it was put down on without that being noticed.
_MAX_FINGER_SLOPS = 250
# In a scene with more mobile bodies than this, several impacts share a step, since a step for each would be too slow.
_CROWDED_BODIES = 40
# In such a scene a step may run past an impact, until the overlap is this share of the thinner feature's `depth`. The
# impact is then applied as from its true instant. The share must stay well below 1, where the contact would be lost.
_OVERRUN = 0.3
# The time constant, in seconds, with which a body's count of recent impacts decays. It is short, so that only a rapid
# series of impacts adds up, and ordinary bounces do not.
_IMPACT_DECAY_S = 0.002
# A body with more recent impacts than this is wedged, and its contacts are treated as lasting. It is above the count at
# which a body stops bouncing, so that this gentler measure is tried first.
_WEDGED_IMPACTS = 12
# A speed below this share of its change in one step is a rounding error, and the body has stopped.
_ROUNDING = 1e-9
# About how many nanoseconds a step takes for each pair of pieces, and for each body, contact, constraint or pull.
# Factorising the constraints may take far longer, and is counted at its worst.
_PAIR_NS, _ITEM_NS = 2, 60


@subroutine
def begin_scene(world: World, work: Workspace, scene: Row, bodies: Array) -> None:
    """Loads a scene into the workspace, at time 0."""
    progress, learnt, mobile = work.progress[0], world.learnt[0], 0
    progress.clock = progress.steps = progress.listed = progress.impacts = progress.loads = 0
    progress.begun, progress.slop, progress.actions = True, scene.slop, 0
    progress.varied = learnt.has_slope or len(world.pulls) > 0
    joints = world.joints
    progress.max_step = FINE_STEP_S if progress.varied or len(joints) or len(world.belts) else MAX_STEP_S
    for index in range(len(bodies)):
        load_body(bodies[index], world.bodies[index], index)
        mobile += bodies[index].mobile
        if bodies[index].motion_kind:
            progress.max_step = min(progress.max_step, 2 * FINE_STEP_S)
    progress.crowded = mobile > _CROWDED_BODIES
    for index in range(len(world.piece_pairs)):
        pair = world.piece_pairs[index]
        work.due[index] = -math.inf if bodies[pair.sender].mobile or bodies[pair.receiver].mobile else math.inf
    update_fields(bodies, world.pulls, scene, learnt, work.scratch)
    if len(joints):
        connect(bodies, joints, work.joint_rows)
        linearise(bodies, joints, work.joint_rows, work.joint_factor)
        constrain_velocities(bodies, work.joint_rows, work.joint_factor)


@subroutine
def plan_step(world: World, work: Workspace, scene: Row, bodies: Array, duration: float) -> tuple[float, int]:
    """Chooses the end of the next step and the accelerations during it, and marks the contacts that close in it.

    Returns that end and the number of contacts. The end is -1 if planning must be repeated, because a finger has
    jammed or the workspace has no room for the contacts.
    """
    progress, joints, rows = work.progress[0], world.joints, work.joint_rows
    limit = min(duration, _apply_due_actions(world, work, bodies))
    for body in bodies:
        body.touching, body.shift, body.twist, body.linear_support, body.angular_support = False, 0, 0, 0, 0
        if body.moves:
            update_surface(body, world.belts, scene, world.learnt[0])
    horizon = _horizon(bodies, joints, progress)
    length = min(horizon, max(limit - progress.clock, MIN_STEP_S))
    _accelerate(bodies, joints, rows, work.joint_factor, length)
    for body in bodies:
        bound_motion(body, length, progress.slop)
    count = find_contacts(
        bodies,
        world.piece_pairs,
        work.due,
        world.pieces,
        world.probes,
        world.faces,
        work.contacts,
        length,
        progress.slop,
    )
    progress.needed = count
    progress.work += _PAIR_NS * len(world.piece_pairs) + _ITEM_NS * (len(bodies) + count + len(rows) + len(world.pulls))
    progress.work += len(rows) ** 3 // 4
    if count >= len(work.contacts) or progress.events + count > len(work.events):
        return -1.0, 0
    contacts = work.contacts[:count]
    for contact in contacts:
        predict_approach(contact, bodies[contact.sender], bodies[contact.receiver])
    lasting = _mark_lasting(bodies, contacts, progress.slop)
    for body in bodies:
        body.loaded = False
    if lasting:
        step = _lasting_step(bodies, contacts, horizon)
        length = min(length, step)
        if not _support(work, scene, bodies, joints, contacts, step):
            return -1.0, 0
        for body in bodies:
            bound_motion(body, length, progress.slop)
        for contact in contacts:
            predict_approach(contact, bodies[contact.sender], bodies[contact.receiver])
    else:
        progress.loads = 0
    length = _until_impact(bodies, contacts, progress, length)
    end = limit if progress.clock + length > limit - MIN_STEP_S else progress.clock + length
    # Now that the step's length is known, compute the accelerations for that length.
    _accelerate(bodies, joints, rows, work.joint_factor, max(end - progress.clock, MIN_STEP_S))
    return end, count


@subroutine
def take_step(world: World, work: Workspace, relation: Row, scene: Row, bodies: Array, end: float, count: int) -> None:
    """Moves the bodies to the end of the planned step, and resolves its impacts."""
    progress, joints, contacts = work.progress[0], world.joints, work.contacts[:count]
    time, progress.clock = end - progress.clock, end
    for body in bodies:
        shift = (body.velocity + body.linear * (time / 2)) * time + body.shift
        turn = (body.spin + body.angular * time / 2) * time + body.twist
        body.position, body.turn = body.position + shift, body.turn + turn
        gained, spun = body.linear * time, body.angular * time
        body.velocity, body.spin = body.velocity + gained, body.spin + spun
        if body.grip and norm(body.velocity - body.surface) < _ROUNDING * norm(gained):
            body.velocity = body.surface
        if abs(body.spin) < _ROUNDING * abs(spun):
            body.spin = 0
        body.travel += norm(shift) + abs(turn) * body.sweep
        body.recent_impacts /= 1 + time / _IMPACT_DECAY_S
        if turn and body.sweep:
            body.heading = heading(body.turn)
    if progress.varied:
        # Velocity Verlet integration: half of the field's impulse is that of the new positions.
        for body in bodies:
            body.velocity -= body.field * (time / 2)
        update_fields(bodies, world.pulls, scene, world.learnt[0], work.scratch)
        for body in bodies:
            body.velocity += body.field * (time / 2)
    if len(joints):
        # RATTLE integration: half of the joints' impulse is applied in the new pose, which keeps a swing's energy.
        for body in bodies:
            body.velocity -= body.linear_joint * (time / 2)
            body.spin -= body.angular_joint * (time / 2)
        linearise(bodies, joints, work.joint_rows, work.joint_factor)
        constrain_velocities(bodies, work.joint_rows, work.joint_factor)
    if progress.closing < math.inf:
        for contact in contacts:
            contact.time -= time
        resolve_impacts(world, work, relation, bodies, contacts, -min(end, FINE_STEP_S))
    progress.steps += 1


@subroutine
def _apply_due_actions(world: World, work: Workspace, bodies: Array) -> float:
    """Applies the timed actions that are due, and returns the time of the next one, or infinity."""
    progress = work.progress[0]
    while progress.actions < len(world.timed_actions):
        action = world.timed_actions[progress.actions]
        if action.time > progress.clock:
            return action.time
        apply_action(bodies, action)
        constrain_velocities(bodies, work.joint_rows, work.joint_factor)
        progress.actions += 1
    return math.inf


@subroutine
def _horizon(bodies: Array, joints: Array, progress: Row) -> float:
    """Returns the maximum length of a step if no bodies were to touch."""
    horizon = progress.max_step
    for body in bodies:
        if body.mobile:
            # A joint may keep a body from ever coming quite to rest.
            horizon = min(horizon, max(max_step(body, FINE_STEP_S / 4), FINE_STEP_S / 4 * (len(joints) > 0)))
        elif body.finger_radius and not body.absent:
            horizon = min(horizon, _MAX_FINGER_SLOPS * progress.slop / (norm(body.velocity) + TINY))
    for joint in joints:
        spin = max(abs(bodies[joint.sender].spin), abs(bodies[joint.receiver].spin))
        horizon = min(horizon, _MAX_HELD_TURN / (spin + TINY))
    return max(horizon, MIN_STEP_S)


@subroutine
def _accelerate(bodies: Array, joints: Array, rows: Array, factor: Array, time: float) -> None:
    """Sets the accelerations for a step of this length. A body with lasting contacts keeps those that were solved."""
    for body in bodies:
        if body.touching:
            body.linear -= body.linear_joint
            body.angular -= body.angular_joint
        elif body.mobile:
            accelerate_freely(body, time)
            body.linear += body.linear_support
            body.angular += body.angular_support
    if len(joints):
        constrain_accelerations(bodies, joints, rows, factor, max(time, FINE_STEP_S / 8))


@subroutine
def _mark_lasting(bodies: Array, contacts: Array, slop: float) -> bool:
    """Lifts the fingers that have sunk in, marks the lasting contacts, and returns whether there is one."""
    strongest = 0.0
    for body in bodies:
        strongest = max(strongest, norm(body.field))
    for contact in contacts:
        if has_sunk(contact, bodies[contact.sender], bodies[contact.receiver]):
            bodies[contact.receiver].absent = True
    # A bounce slower than this would be over within a few steps, so it is treated as a lasting contact.
    slow, found = 1.5 * FINE_STEP_S * strongest + 0.5 * slop / FINE_STEP_S, False
    for contact in contacts:
        sender, receiver = bodies[contact.sender], bodies[contact.receiver]
        if receiver.absent:
            contact.firm, contact.gap = False, 0
        recent = max(sender.recent_impacts, receiver.recent_impacts)
        # The table's friction also keeps a body against what has just struck it, or is pushing it.
        pressed = sender.loaded or receiver.loaded or recent > 0.5
        lasts = abs(contact.rate) < slow + 1.5 * FINE_STEP_S * max(sender.grip, receiver.grip) * pressed
        if contact.firm and contact.gap < 2 * slop + slow * FINE_STEP_S and (lasts or recent > _WEDGED_IMPACTS):
            contact.lasting = found = True
    return found


@subroutine
def _lasting_step(bodies: Array, contacts: Array, horizon: float) -> float:
    """Returns the length of step for which the lasting contacts are solved."""
    step = min(FINE_STEP_S, horizon)
    for contact in contacts:
        sender, receiver = bodies[contact.sender], bodies[contact.receiver]
        if contact.lasting:
            step = min(step, _MAX_HELD_TURN / (max(sender.max_spin, receiver.max_spin) + TINY))
        for pusher, pushed in ((sender, receiver), (receiver, sender)):
            if contact.lasting and not pusher.mobile:
                step = min(step, _MAX_PUSH * pushed.size / (pusher.max_speed + TINY))
    return max(step, FINE_STEP_S / 256)


@subroutine
def _support(work: Workspace, scene: Row, bodies: Array, joints: Array, contacts: Array, step: float) -> bool:
    """Solves the lasting contacts, adds their forces to the accelerations, and lists those that begin.

    If a finger jams, it only lifts that finger, and returns false.
    """
    progress, rows, wedged = work.progress[0], work.joint_rows, False
    _accelerate(bodies, joints, rows, work.joint_factor, step)
    order = work.order[: prepare_lasting(bodies, contacts, work.loads, work.order, progress, step)]
    solve_lasting(bodies, contacts, order, rows, work.joint_factor, progress, step)
    for index in order:
        if contacts[index].force.real > 0 and is_jammed(bodies, bodies[contacts[index].receiver], step):
            bodies[contacts[index].receiver].absent, progress.loads = True, 0
            return False
    keep_loads(contacts, work.loads, progress)
    for index in order:
        contact = contacts[index]
        sender, receiver = bodies[contact.sender], bodies[contact.receiver]
        wedged |= max(sender.recent_impacts, receiver.recent_impacts) > _WEDGED_IMPACTS
        if contact.force.real > 0:
            sender.loaded, receiver.loaded = sender.mobile, receiver.mobile
            if contact.begins and scene.lists_contacts:
                point = receiver.position + surface_arms(contact)[1]
                list_event(work.events, progress, contact, progress.clock, point, complex(contact.rate))
    for body in bodies:
        if wedged:
            # A wedged body is stopped at once, since it would sink in if it were slowed over a whole step.
            body.velocity += body.linear_support * step
            body.spin += body.angular_support * step
            body.recent_impacts = min(body.recent_impacts, _WEDGED_IMPACTS)
            body.touching, body.linear_support, body.angular_support = False, 0, 0
        body.linear += body.linear_support
        body.angular += body.angular_support
    separate(bodies, contacts, order, rows, work.joint_factor, progress.slop)
    return True


@subroutine
def _until_impact(bodies: Array, contacts: Array, progress: Row, length: float) -> float:
    """Returns the step's length, shortened to end just past the next impact, and marks the contacts that close."""
    for contact in contacts:
        sender, receiver = bodies[contact.sender], bodies[contact.receiver]
        if contact.lasting or (not contact.firm and contact.gap < progress.slop):
            contact.time = math.inf
        overrun = _OVERRUN * contact.depth if progress.crowded else progress.slop
        stop, spin = (
            contact.time + min(overrun / (contact.speed + TINY), FINE_STEP_S / 2),
            max(sender.max_spin, receiver.max_spin),
        )
        if spin:
            stop = min(stop, _MAX_TURN / spin)
        if stop < length:
            length = min(length, max(stop, sure_time(contact, sender, receiver)) if spin else stop)
    length, progress.closing = max(length, MIN_STEP_S), math.inf
    for contact in contacts:
        contact.hits = contact.time <= length
        if contact.hits:
            progress.closing = min(progress.closing, contact.speed)
    return length
