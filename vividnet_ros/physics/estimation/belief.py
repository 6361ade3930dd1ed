"""Estimates each body's pose and velocity by fitting roll-outs of the physics model to the last few frames.

The tracker assumes straight motion, so its velocity lags behind a fall, is smoothed across a bounce, and lacks a disc's
spin.
"""

import cmath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.least_squares import RolloutFit
from vividnet_ros.physics.estimation.motion_windows import REST_SIGMAS, ClipSpan
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.physics_model import DRAWS
from vividnet_ros.physics.planar.body_batch import body_batch_of
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.motion import trajectory
from vividnet_ros.scene.planar.polygons import Array

# The window lengths to try, in frames. The longest window that the model explains is used, since it averages out most
# noise. A shorter one can leave out what the model lacks, such as a hand's push.
_WINDOW_LENGTHS = (10, 6, 4, 3)
# The number of recent frames that a fit uses, if there are that many.
PAST_FRAMES = _WINDOW_LENGTHS[0]
# The number of frames below which no fit is made, and the tracker's motion is kept.
MIN_PAST_FRAMES = _WINDOW_LENGTHS[-1]
# The model explains a window if no body's mean squared error exceeds this, in variances of the measurements. Noise
# alone gives up to 3, one for each coordinate. A larger limit would accept windows that contain a push.
_MAX_MISFIT = 4.0
# If no window is explained that well, the best one with an impact is used up to this error. An outline is measured less
# well as it touches another, and the tracker's velocity, which would be used instead, is far off just after a bounce.
_MAX_IMPACT_MISFIT = 40.0
# Gauss-Newton iterations of a fit. Each costs roll-outs while a prediction waits, and the first guess is near.
_ROUNDS = 3
# The maximum number of interacting bodies that are fitted together, since the cost grows with its square. Larger groups
# keep the tracker's motion.
_MAX_GROUP = 12
# The fields of a primitive that give its shape.
_SHAPE_FIELDS = ("symbol", "symbol_id", "width", "height", "contour", "symmetry")


@dataclass(frozen=True)
class Belief:
    """The estimated state of a scene, from which a prediction starts.

    `state_errors` maps a track to (DRAWS, STATE) samples of its state's error. `held` lists the tracks that something
    unseen keeps still. Among solids, `seen` is the frame that the scene stems from, which shows what can stand.
    """

    scene: Observation
    state_errors: Mapping[int, Array] = field(default_factory=dict)
    held: frozenset[int] = frozenset()
    seen: Observation | None = None


class BodyEstimate(NamedTuple):
    """The estimated (bodies, STATE) `states` of an assembly's bodies, with poses relative to those in the assembly.

    `errors` has (DRAWS, STATE) samples of the error for each body that could be fitted. `held` lists the bodies that
    something unseen keeps still.
    """

    assembly: Assembly
    states: Array
    errors: Mapping[int, Array]
    held: Sequence[int]

    def belief(self) -> Belief:
        """Returns the assembly's scene, with the primitives of each fitted body moved to that body's state."""
        assembly, placed, track_errors = self.assembly, {}, {}
        for leaf, index in zip(assembly.leaves, assembly.body_of.tolist(), strict=True):
            if index in self.errors:
                (x, y, turn, vx, vy, spin), body = self.states[index].tolist(), assembly.bodies[index]
                turn *= body.sweep > 0
                arm = (leaf.centre - body.centre) * cmath.rect(1, turn)
                centre, velocity = body.centre + complex(x, y) + arm, complex(vx, vy) + 1j * spin * arm
                placed[leaf.track] = trajectory.placed(leaf, centre, leaf.angle + turn, velocity, spin)
                track_errors[leaf.track] = self.errors[index]
        held = (assembly.leaves[leaf].track for index in self.held for leaf in assembly.bodies[index].members)
        objects = tuple(with_leaves(root, placed) for root in assembly.scene.objects)
        return Belief(replace(assembly.scene, objects=objects), track_errors, frozenset(held))


def estimate_states(network: InteractionNetwork, spans: Sequence[ClipSpan]) -> list[BodyEstimate]:
    """Estimates the bodies' states in the last frame of each span. All spans are fitted in one batch."""
    states = [np.hstack((span.rest, 0 * span.rest)) for span in spans]
    resting = ((span.resting | ~span.mobile) & ~span.assembly.driven for span in spans)
    errors = [dict.fromkeys(np.flatnonzero(at_rest).tolist(), np.zeros((DRAWS, 6))) for at_rest in resting]
    groups = [(i, group) for i, span in enumerate(spans) for group in span.groups() if len(group) <= _MAX_GROUP]
    normals = np.random.default_rng(0).standard_normal((DRAWS, 6 * _MAX_GROUP))
    # Try the longest window first, and the shorter ones only for the groups that it does not explain.
    for lengths in (_WINDOW_LENGTHS[:1], _WINDOW_LENGTHS[1:]):
        tried = [
            (number, window)
            for number, (i, group) in enumerate(groups)
            for first in sorted({max(len(spans[i].times) - length, 0) for length in lengths})
            if (window := spans[i].window(group, first))
        ]
        if not tried:
            continue
        fit, done = RolloutFit(network, [window for _, window in tried]), set()
        fit.fit_states(_ROUNDS)
        misfits = [fit.quadratics[index].misfit.max() for index in range(len(tried))]
        for index in np.argsort(np.maximum(misfits, _MAX_MISFIT), kind="stable").tolist():
            (number, window), quadratic = tried[index], fit.quadratics[index]
            i, is_last_try = groups[number][0], len(lengths) > 1
            if number in done or misfits[index] > (
                _MAX_IMPACT_MISFIT if is_last_try and window.touching else _MAX_MISFIT
            ):
                continue
            done.add(number)
            drawn, ends = fit.end_errors(index, normals), quadratic.ends[0].copy()
            ends[:, :3] -= window.origins
            for row, body in enumerate(window.bodies):
                if spans[i].mobile[body]:
                    states[i][body], errors[i][body] = ends[row], drawn[:, row]
        groups = [group for number, group in enumerate(groups) if number not in done]
    return [
        BodyEstimate(span.assembly, span_states, span_errors, held_bodies(network, span))
        for span, span_states, span_errors in zip(spans, states, errors, strict=True)
    ]


def held_bodies(network: InteractionNetwork, span: ClipSpan) -> list[int]:
    """Returns the bodies that stood still, although by the model they should have fallen or been pulled away."""
    assembly, resting = span.assembly, np.flatnonzero(span.resting)
    if not (span.mobile[resting].any() and (assembly.gravity or assembly.model.pulls or assembly.model.slope)):
        return []
    world = body_batch_of(assembly, resting.tolist()).world
    before = world.bodies["position"][: len(resting)]
    after = simulate(network, world, span.times[None, -1:]).states[: len(resting), 0]
    moved = np.abs(after[:, 0] + 1j * after[:, 1] - before) * span.weights[resting, :, 0].max(axis=1)
    return resting[moved > 5 * REST_SIGMAS].tolist()  # type: ignore[no-any-return]


def with_leaves(item: Instance, placed: Mapping[int, Instance]) -> Instance:
    """Returns the instance with its primitives replaced by those in `placed`, which is keyed by track.

    The rest of a composite moves rigidly with the largest primitive that is replaced.
    """
    known = [leaf for leaf in item.leaves() if leaf.track in placed]
    if not known:
        return item
    old = max(known, key=lambda leaf: leaf.size)
    new = placed[old.track]
    if not item.parts:
        changes = {name: getattr(new, name) for name in (*_SHAPE_FIELDS, "x", "y", "angle", "vx", "vy", "spin")}
        return replace(item, **changes, attributes={**item.attributes, **new.attributes})
    turn = new.angle - old.angle if new.symbol == old.symbol and new.symmetry else 0.0
    arm = (item.centre - old.centre) * cmath.rect(1, turn)
    moved = item.moved(new.centre + arm, turn).moving(new.velocity + 1j * new.spin * arm, new.spin)
    return replace(moved, parts=tuple(with_leaves(part, placed) for part in moved.parts))
