"""The compiled loop that runs a batch's scenes one after another, and records their states."""

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.stepping import MIN_STEP_S, begin_scene, plan_step, take_step
from vividnet_ros.physics.planar.workspace import Workspace
from vividnet_ros.physics.planar.world import World
from vividnet_ros.scene.planar.polygons import Array

# The loop returns after about this many nanoseconds of work, so that deadlines and signals are noticed.
_WORK_PER_CALL = 10_000_000


@compiled
def advance(world: World, work: Workspace, relation: Array, times: Array, states: Array, max_steps: int) -> bool:
    """Simulates for a while, and returns whether all the workspace's scenes are finished.

    It returns early when the workspace's events, contacts or log are full. `times` has a row for each scene, or one for
    all. A scene is abandoned after `max_steps` steps, and its later states repeat its last.
    """
    return _advance(world, work, relation[0], times, states, max_steps)


@subroutine
def _advance(world: World, work: Workspace, relation: Row, times: Array, states: Array, max_steps: int) -> bool:
    progress = work.progress[0]
    progress.work = 0
    while progress.scene < progress.end_scene:
        scene = world.scenes[progress.scene]
        one = World(
            world.scenes[progress.scene : progress.scene + 1],
            world.bodies[scene.bodies[0] : scene.bodies[1]],
            world.piece_pairs[scene.piece_pairs[0] : scene.piece_pairs[1]],
            world.joints[scene.joints[0] : scene.joints[1]],
            world.pulls[scene.pulls[0] : scene.pulls[1]],
            world.timed_actions[scene.timed_actions[0] : scene.timed_actions[1]],
            world.belts[scene.belts[0] : scene.belts[1]],
            *world[-4:],
        )
        room = Workspace(work.bodies[: len(one.bodies)], work.joint_rows[: 2 * len(one.joints)], *work[2:])
        due, listed = times[min(progress.scene, len(times) - 1)], states[scene.bodies[0] : scene.bodies[1]]
        if not _run_scene(one, room, relation, due, listed, max_steps):
            return False
        progress.scene, progress.begun = progress.scene + 1, False
    return True


@subroutine
def _run_scene(world: World, work: Workspace, relation: Row, times: Array, states: Array, max_steps: int) -> bool:
    """Goes on with the world's one scene, and returns whether it is finished."""
    progress, scene, bodies, duration = work.progress[0], world.scenes[0], work.bodies, max(times[-1], MIN_STEP_S)
    if not progress.begun:
        begin_scene(world, work, scene, bodies)
    while progress.clock < duration and progress.steps < max_steps:
        if progress.work > _WORK_PER_CALL or progress.log == len(work.log) > 0:
            return False
        end, contacts = plan_step(world, work, scene, bodies, duration)
        if end < 0:
            return False
        while progress.listed < len(times) and times[progress.listed] <= end:
            _list_states(bodies, times[progress.listed] - progress.clock, states, progress)
        if len(work.log):
            _log(bodies, end, work.log[progress.log], progress)
        take_step(world, work, relation, scene, bodies, end, contacts)
    progress.abandoned += progress.listed < len(times)
    while progress.listed < len(times):
        _list_states(bodies, 0.0, states, progress)
    return True


@subroutine
def _list_states(bodies: Array, time: float, states: Array, progress: Row) -> None:
    """Writes the next of the (bodies, times, STATE) states, which is `time` seconds into the step."""
    for index in range(len(bodies)):
        body, state = bodies[index], states[index, progress.listed]
        velocity, spin = body.velocity + body.linear * time, body.spin + body.angular * time
        position = body.position + (body.velocity + velocity) * (time / 2)
        state[0], state[1], state[2] = position.real, position.imag, body.turn + (body.spin + spin) * time / 2
        state[3], state[4], state[5] = velocity.real, velocity.imag, spin
    progress.listed += 1


@subroutine
def _log(bodies: Array, end: float, rows: Array, progress: Row) -> None:
    for index in range(len(bodies)):
        body, row = bodies[index], rows[index]
        row.start, row.end, row.closing = progress.clock, end, progress.closing
        row.position, row.velocity, row.linear = body.position, body.velocity, body.linear
        row.turn, row.spin, row.angular = body.turn, body.spin, body.angular
    progress.log += 1
