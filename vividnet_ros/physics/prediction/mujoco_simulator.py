"""The `Simulator` for scenes with solids. It runs the MuJoCo worlds of `physics/spatial`."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from vividnet_ros.compute import threads
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.prediction.pushes import fingers_for
from vividnet_ros.physics.prediction.simulator import StopTest, check_limit
from vividnet_ros.physics.prediction.solid_states import SolidStates, spread_of
from vividnet_ros.physics.spatial.hypotheses import Hypotheses, Hypothesis
from vividnet_ros.physics.spatial.mjcf import TIME_STEP
from vividnet_ros.physics.spatial.schedule import Change, Schedule, finger_size, schedules_of
from vividnet_ros.physics.spatial.stepping import Run, Touch, start_world
from vividnet_ros.physics.spatial.world import World, quietly
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.motion.trajectory import MUJOCO, ContactList, Trajectory
from vividnet_ros.scene.planar.polygons import Array

# The limit on a scene's objects. A time step of so many takes about a millisecond.
MAX_OBJECTS = 64
# The limit on the listed states of all roll-outs. Each is about twenty doubles, so they take 320 MB.
MAX_LISTED_STATES = 2_000_000
# The samples from which the uncertainty is estimated, and the fewer ones for a scene with more objects than this.
_SAMPLES, _FEWER_SAMPLES, _MAX_OBJECTS_FOR_ALL_SAMPLES = 16, 8, 12
# UNTIL is tested once in this many time steps, which is more often than 120 times a second, and for this many at once.
_TEST_EVERY, _STEPS_PER_TEST = 4, 64
# The interval in which the test begins to hold is cut into this many parts, this many times. That finds it to 10 µs.
_SEARCH_PARTS, _SEARCH_ROUNDS = 10, 3
# A body's turns about z are counted from its state at least this often, in seconds.
_TURN_COUNTING_S = 0.1


class MujocoSimulator:
    """Rolls out the likeliest world once for each candidate, and for uncertainty each of some sampled worlds too."""

    def __init__(self) -> None:
        self._last: tuple[object, Hypotheses] | None = None

    def roll_out(
        self,
        belief: Belief,
        model: PhysicsModel,
        actions: Actions,
        offsets_ns: Array,
        until: StopTest | None,
        uncertain: bool,
    ) -> Trajectory:
        """See `Simulator.roll_out`."""
        count = len(belief.scene.objects)
        check_limit(count, MAX_OBJECTS, "objects among solids")
        samples = uncertain * (_SAMPLES if count <= _MAX_OBJECTS_FOR_ALL_SAMPLES else _FEWER_SAMPLES)
        listed = actions.count * (1 + samples) * count * len(offsets_ns)
        check_limit(listed, MAX_LISTED_STATES, "listed states", ". Use a longer step")
        with quietly():
            hypotheses = self._hypotheses(belief, model)
            world = _world_for(hypotheses.likeliest, actions)
            converter = SolidStates(belief.scene, world.states())
            schedules, states, touches = _schedules(world, actions), [], []
            for schedule in schedules:
                run = Run(world, schedule, hypotheses.likeliest.held, lists_contacts=True)
                offsets_ns = _run_until(run, converter, offsets_ns, until) if until else offsets_ns
                states.append(_states(run, schedule, converter, offsets_ns / NANOSECONDS, counts_turns=True))
                touches.append(run.touches)
            solids, turns = map(np.array, zip(*states, strict=True))
            planar, moved = converter.planar(solids, turns), None
            if samples:
                work = partial(_sampled, hypotheses, actions, belief.scene, offsets_ns)
                # MuJoCo steps without the GIL. Each thread needs a copy of the context, which holds the deadline.
                with ThreadPoolExecutor(threads()) as pool:
                    varied = list(
                        pool.map(Context.run, [copy_context() for _ in range(samples)], repeat(work), range(samples))
                    )
                sigmas, moved = spread_of(solids, converter.first, *map(np.array, zip(*varied, strict=True)))
                planar = np.concatenate((planar, sigmas), axis=-1)
        start = converter.start
        contacts = _contacts(touches, start, int(offsets_ns[-1]))
        return Trajectory(
            start, start.stamp_ns + offsets_ns, planar, (), contacts, simulator=MUJOCO, solids=solids, moved=moved
        )

    def _hypotheses(self, belief: Belief, model: PhysicsModel) -> Hypotheses:
        """Returns the scene's worlds. The last are kept, since a planner asks many times about one scene."""
        # The attributes are copied, since a caller may have changed them in place.
        attributes = [dict(item.attributes) for item in belief.scene.walk()]
        key, last = (model, belief.scene, belief.seen, attributes), self._last
        if not last or last[0] != key:
            self._last = last = key, Hypotheses(belief.scene, belief.seen, model)
        return last[1]


def _world_for(hypothesis: Hypothesis, actions: Actions) -> World:
    layout = hypothesis.layout
    fingers = {"fingers": fingers_for(actions), "finger_size": finger_size(actions, layout.bodies)}
    return start_world(replace(layout, **fingers), hypothesis.settled)  # type: ignore[arg-type]


def _schedules(world: World, actions: Actions) -> list[Schedule]:
    bodies = [replace(body, state=state) for body, state in zip(world.bodies, world.states(), strict=True)]
    return schedules_of(actions, bodies, world.layout.up)


def _states(
    run: Run, schedule: Schedule, converter: SolidStates, seconds: Array, counts_turns: bool = False
) -> tuple[Array, Array]:
    """Completes a run. Returns its (times, bodies, SOLID_STATE) states, and how far each body has turned about z.

    A body that was taken away is listed where it started.
    """
    run.advance(math.ceil(seconds[-1] / TIME_STEP - 1e-6))
    between = np.arange(0, seconds[-1], _TURN_COUNTING_S) if counts_turns else np.zeros(1)
    times, listed = np.unique(np.append(seconds, between), return_inverse=True)
    states, count = run.states_at(times), len(converter.first)
    removed = [event.body for event in schedule.events if event.change is Change.PARK and event.body < count]
    states[:, removed] = converter.first[removed]
    return converter.tidied(states[listed[: len(seconds)]]), converter.turns(states)[listed[: len(seconds)]]


def _sampled(
    hypotheses: Hypotheses, actions: Actions, scene: Observation, offsets_ns: Array, number: int
) -> tuple[Array, Array]:
    """Returns a sampled world's (candidates, times, bodies, SOLID_STATE) states, and its bodies' first states."""
    world = _world_for(hypothesis := hypotheses.sample(number), actions)
    converter, seconds = SolidStates(scene, world.states()), offsets_ns / NANOSECONDS
    runs = ((Run(world, schedule, hypothesis.held), schedule) for schedule in _schedules(world, actions))
    return np.array([_states(run, schedule, converter, seconds)[0] for run, schedule in runs]), converter.first


def _run_until(run: Run, converter: SolidStates, offsets_ns: Array, until: StopTest) -> Array:
    """Advances the run until the test holds. Returns the listed times, which then end at that instant."""
    listed, start, turned = offsets_ns / NANOSECONDS, converter.start, np.zeros(len(converter.first))

    def holds(seconds: Array) -> tuple[Array, Array]:
        states = run.states_at(seconds)
        solids, turns = converter.tidied(states)[None], converter.turns(states, turned)
        stamps_ns = start.stamp_ns + np.rint(seconds * NANOSECONDS).astype(np.int64)
        return until(Trajectory(start, stamps_ns, converter.planar(solids, turns[None]), solids=solids)), turns[-1]

    for first in range(0, math.ceil(listed[-1] / TIME_STEP) or 1, _STEPS_PER_TEST):
        run.advance(last := first + _STEPS_PER_TEST)
        steps = [*range(first, last + 1, _TEST_EVERY), *(touch.step for touch in run.touches if touch.step >= first)]
        times = np.append(
            np.array(steps) * TIME_STEP, listed[(first <= listed / TIME_STEP) & (listed / TIME_STEP <= last)]
        )
        times = np.unique(times.clip(0, listed[-1]))
        passed, turned_by_now = holds(times)
        if passed.any():
            early, late = times[max(passed.argmax() - 1, 0)], times[passed.argmax()]
            for _ in range(_SEARCH_ROUNDS * (early < late)):
                between = np.linspace(early, late, _SEARCH_PARTS + 1)
                part = np.append(holds(between[1:-1])[0], True).argmax()
                early, late = between[part : part + 2]
            end_ns = math.ceil(late * NANOSECONDS - 1e-3)
            return np.append(offsets_ns[offsets_ns < end_ns], end_ns)
        turned = turned_by_now
    return offsets_ns


def _contacts(touches: Sequence[Sequence[Touch]], start: Observation, end_ns: int) -> ContactList:
    """Lists each candidate's touches up to the end. The table and the fingers have the track 0."""
    tracks = dict(enumerate(item.track for item in start.objects))
    rows = [
        (
            candidate,
            min(stamp_ns, end_ns),
            sorted((tracks.get(index, 0) for index in touch.pair), key=lambda t: not t),
            touch,
        )
        for candidate, listed in enumerate(touches)
        for touch in listed
        if (stamp_ns := round(touch.step * TIME_STEP * NANOSECONDS)) <= end_ns + TIME_STEP * NANOSECONDS
    ]
    if not rows:
        return ContactList()
    candidates, stamps_ns, pairs, kept = zip(*rows, strict=True)
    points = np.array([touch.point for touch in kept])
    return ContactList(
        np.array(candidates),
        start.stamp_ns + np.array(stamps_ns),
        np.array(pairs),
        points[:, 0] + 1j * points[:, 1],
        np.array([touch.speed for touch in kept]),
        points[:, 2],
    )
