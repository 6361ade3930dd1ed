"""Where the bodies really are and how they move, fitted through the model to the last few frames.

A tracker's straight line lags behind a fall, is blunt after a bounce, and cannot see a disc's spin.
"""

import cmath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.least_squares import FitResult
from vividnet_ros.physics.estimation.motion_windows import STILL, ClipSpan
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.physics_model import DRAWS
from vividnet_ros.physics.planar.body_batch import body_batch_of
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar.polygons import Array

# The longest of these that the model explains is believed. A shorter one leaves out a hand's push.
_LENGTHS = (10, 6, 4, 3)
PAST_FRAMES, FEWEST_FRAMES = _LENGTHS[0], _LENGTHS[-1]
_EXPLAINED = 4.0
_ROUNDS = 3
# The cost of a fit grows with the square of a group's size. Larger ones keep the tracker's motion.
_LARGEST_GROUP = 12
_OWN_FIELDS = ("symbol", "symbol_id", "width", "height", "contour", "symmetry")


@dataclass(frozen=True)
class Belief:
    """A scene to predict from. `doubts` are (DRAWS, STATE) errors that tracks' states might have, and `held` are
    the tracks that something unseen keeps still."""

    scene: Observation
    doubts: Mapping[int, Array] = field(default_factory=dict)
    held: frozenset[int] = frozenset()


class BodyEstimate(NamedTuple):
    """The (bodies, STATE) states, with poses that count from the assembly's own. The bodies that could be fitted
    have (DRAWS, STATE) `errors`, and `held` are those that something unseen keeps still."""

    assembly: Assembly
    states: Array
    errors: Mapping[int, Array]
    held: Sequence[int]

    def belief(self) -> Belief:
        assembly, placed, doubts = self.assembly, {}, {}
        for leaf, index in zip(assembly.leaves, assembly.body_of.tolist(), strict=True):
            if index in self.errors:
                (x, y, turn, vx, vy, spin), body = self.states[index].tolist(), assembly.bodies[index]
                turn *= body.hull.sweep() > 0
                arm = (leaf.centre - body.centre) * cmath.rect(1, turn)
                centre, velocity = body.centre + complex(x, y) + arm, complex(vx, vy) + 1j * spin * arm
                placed[leaf.track] = replace(
                    leaf, x=centre.real, y=centre.imag, angle=leaf.angle + turn, vx=velocity.real, vy=velocity.imag,
                    spin=spin,
                )  # fmt: skip
                doubts[leaf.track] = self.errors[index]
        held = (assembly.leaves[leaf].track for index in self.held for leaf in assembly.bodies[index].members)
        objects = tuple(with_leaves(root, placed) for root in assembly.scene.objects)
        return Belief(replace(assembly.scene, objects=objects), doubts, frozenset(held))


def estimates(network: InteractionNetwork, spans: Sequence[ClipSpan]) -> list[BodyEstimate]:
    """Of each span's last frame."""
    states = [np.pad(span.rest, ((0, 0), (0, 3))) for span in spans]
    resting = ((span.still & span.covered() | ~span.mobile) & ~span.assembly.driven for span in spans)
    errors = [dict.fromkeys(np.flatnonzero(own).tolist(), np.zeros((DRAWS, 6))) for own in resting]
    groups = [(i, group) for i, span in enumerate(spans) for group in span.groups() if len(group) <= _LARGEST_GROUP]
    normals = np.random.default_rng(0).standard_normal((DRAWS, 6 * _LARGEST_GROUP))
    for lengths in (_LENGTHS[:1], _LENGTHS[1:]):
        tried = [
            (number, window)
            for number, (i, group) in enumerate(groups)
            for first in sorted({max(len(spans[i].times) - length, 0) for length in lengths})
            if (window := spans[i].window(group, first))
        ]
        if not tried:
            continue
        fit, done = FitResult(network, [window for _, window in tried]), set()
        fit.fit_states(_ROUNDS)
        for index, (number, window) in enumerate(tried):
            slope, i = fit.slopes[index], groups[number][0]
            if number in done or slope.misfit.max() > _EXPLAINED:
                continue
            done.add(number)
            drawn, place = fit.end_errors(index, normals), window.body_batch.world.bodies.position
            for row, body in enumerate(window.bodies):
                if spans[i].mobile[body]:
                    states[i][body] = slope.ends[row] - (place[row].real, place[row].imag, 0, 0, 0, 0)
                    errors[i][body] = drawn[:, row]
        groups = [group for number, group in enumerate(groups) if number not in done]
    return [
        BodyEstimate(span.assembly, own, doubts, _held(network, span))
        for span, own, doubts in zip(spans, states, errors, strict=True)
    ]


def _held(network: InteractionNetwork, span: ClipSpan) -> list[int]:
    """The bodies that have stood still, though the model says that they should have fallen or been drawn away."""
    assembly, resting = span.assembly, np.flatnonzero(span.still & (span.covered() | ~span.mobile))
    if not (span.mobile[resting].any() and (assembly.gravity or assembly.model.pulls or assembly.model.slope)):
        return []
    world = body_batch_of(assembly, resting.tolist()).world
    before = world.bodies.position[: len(resting)].copy()
    after = simulate(network, world, span.times[None, -1:]).states[: len(resting), 0]
    moved = np.abs(after[:, 0] + 1j * after[:, 1] - before) * span.weights[resting, :, 0].max(axis=1)
    return resting[moved > 5 * STILL].tolist()  # type: ignore[no-any-return]


def with_leaves(item: Instance, placed: Mapping[int, Instance]) -> Instance:
    """The instance with these primitives in place of its own, and the rest of it moved along with the largest."""
    known = [leaf for leaf in item.leaves() if leaf.track in placed]
    if not known:
        return item
    old = max(known, key=lambda leaf: leaf.size)
    new = placed[old.track]
    if not item.parts:
        look = {name: getattr(new, name) for name in (*_OWN_FIELDS, "x", "y", "angle", "vx", "vy", "spin")}
        return replace(item, **look, attributes={**item.attributes, **new.attributes})
    turn = new.angle - old.angle if new.symbol == old.symbol and new.symmetry else 0.0
    arm = (item.centre - old.centre) * cmath.rect(1, turn)
    moved = item.moved(new.centre + arm, turn).moving(new.velocity + 1j * new.spin * arm, new.spin)
    return replace(moved, parts=tuple(with_leaves(part, placed) for part in moved.parts))
