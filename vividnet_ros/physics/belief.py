"""Where the bodies really are and how they move, fitted through the model to the last few frames.

A tracker's straight line lags behind a fall, is blunt after a bounce, and cannot see a disc's spin.
"""

import cmath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vividnet_ros.memory.rounding import rounded
from vividnet_ros.physics.engine.network import InteractionNetwork
from vividnet_ros.physics.engine.simulation import simulate
from vividnet_ros.physics.fitting import Fit
from vividnet_ros.physics.model import DRAWS, PhysicsModel
from vividnet_ros.physics.spans import STILL, Span
from vividnet_ros.physics.stage import staged
from vividnet_ros.scene.clip import Clip
from vividnet_ros.scene.model import COLOURS, Instance, Observation
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.table import ATTRIBUTE
from vividnet_ros.scene.trajectory import STATE

# The longest of these that the model explains is believed. A shorter one leaves out a hand's push.
_LENGTHS = (10, 6, 4, 3)
PAST_FRAMES = _LENGTHS[0]
_EXPLAINED = 4.0
_ROUNDS = 3
# The cost of a fit grows with the square of a group's size. Larger ones keep the tracker's motion.
_LARGEST_GROUP, _MOST_PRIMITIVES = 12, 150
_OWN_FIELDS = ("symbol", "symbol_id", "width", "height", "contour", "symmetry")


@dataclass(frozen=True)
class Belief:
    """A scene to predict from. `doubts` are (DRAWS, STATE) errors that tracks' states might have, and `held` are
    the tracks that something unseen keeps still."""

    scene: Observation
    doubts: Mapping[int, Array] = field(default_factory=dict)
    held: frozenset[int] = frozenset()


def beliefs(network: InteractionNetwork, model: PhysicsModel, clips: Sequence[Clip]) -> list[Belief]:
    """Of each clip's last frame. The primitives that have `doubts` are those that could be fitted."""
    spans = [Span(clip, model) for clip in clips]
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
        fit, done = Fit(network, [window for _, window in tried]), set()
        fit.fit_states(_ROUNDS)
        for index, (number, window) in enumerate(tried):
            slope, i = fit.slopes[index], groups[number][0]
            if number in done or slope.misfit.max() > _EXPLAINED:
                continue
            done.add(number)
            drawn, place = fit.end_errors(index, normals), window.stage.world.bodies.position
            for row, body in enumerate(window.bodies):
                if spans[i].mobile[body]:
                    states[i][body] = slope.ends[row] - (place[row].real, place[row].imag, 0, 0, 0, 0)
                    errors[i][body] = drawn[:, row]
        groups = [group for number, group in enumerate(groups) if number not in done]
    return [_belief(network, *found) for found in zip(spans, states, errors, strict=True)]


def _belief(network: InteractionNetwork, span: Span, states: Array, errors: Mapping[int, Array]) -> Belief:
    assembly, placed, doubts = span.assembly, {}, {}
    for leaf, index in zip(assembly.leaves, assembly.body_of.tolist(), strict=True):
        if index in errors:
            (x, y, turn, vx, vy, spin), body = states[index].tolist(), assembly.bodies[index]
            turn *= body.hull.sweep() > 0
            arm = (leaf.centre - body.centre) * cmath.rect(1, turn)
            placed[leaf.track] = leaf.moved(body.centre + complex(x, y) + arm, turn).moving(
                complex(vx, vy) + 1j * spin * arm, spin
            )
            doubts[leaf.track] = errors[index]
    held = frozenset(
        assembly.leaves[leaf].track for index in _held(network, span) for leaf in assembly.bodies[index].members
    )
    objects = tuple(_following(root, placed) for root in assembly.scene.objects)
    return Belief(replace(assembly.scene, objects=objects), doubts, held)


def _held(network: InteractionNetwork, span: Span) -> list[int]:
    """The bodies that have stood still, though the model says that they should have fallen or been drawn away."""
    assembly, resting = span.assembly, np.flatnonzero(span.still & (span.covered() | ~span.mobile))
    if not (span.mobile[resting].any() and (assembly.gravity or assembly.model.pulls or assembly.model.slope)):
        return []
    world = staged(assembly, resting.tolist()).world
    before = world.bodies.position[: len(resting)].copy()
    after = simulate(network, world, span.times[None, -1:]).states[: len(resting), 0]
    moved = np.abs(after[:, 0] + 1j * after[:, 1] - before) * span.weights[resting, :, 0].max(axis=1)
    return resting[moved > 5 * STILL].tolist()  # type: ignore[no-any-return]


def _following(item: Instance, placed: Mapping[int, Instance]) -> Instance:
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
    return replace(moved, parts=tuple(_following(part, placed) for part in moved.parts))


class Believer:
    """Keeps its last fit, since a planner asks many times about one frame."""

    def __init__(self, network: InteractionNetwork) -> None:
        self._network = network
        self._last: tuple[PhysicsModel, Observation, Belief] | None = None

    def __call__(self, model: PhysicsModel, start: Observation, past: Sequence[Observation]) -> Belief:
        """`past` are perceived frames up to that of `start`. Objects that have since been edited stay as they are."""
        if len(past) < _LENGTHS[-1] or not 0 < len(past[-1].leaves()) <= _MOST_PRIMITIVES:
            return Belief(start)
        last = self._last
        if last is None or last[0] is not model or last[1] != past[-1]:
            clip = Clip.of(past, past[-1].axes)
            if not clip.scene_at(-1).objects:
                return Belief(start)
            last = self._last = model, past[-1], beliefs(self._network, model, [clip])[0]
        fitted, seen = last[2], {leaf.track: leaf for leaf in past[-1].leaves()}
        same = [
            root
            for root in start.objects
            if all(_is_unedited(own, seen.get(own.track), start.unit) for own in root.leaves())
        ]
        tracks = {leaf.track for root in same for leaf in root.leaves()} & fitted.doubts.keys()
        placed = {leaf.track: leaf for leaf in fitted.scene.leaves() if leaf.track in tracks}
        scene = replace(start, objects=tuple(_following(root, placed) for root in start.objects))
        return Belief(scene, {track: fitted.doubts[track] for track in tracks}, fitted.held & tracks)


def _is_unedited(leaf: Instance, seen: Instance | None, unit: str) -> bool:
    """Nothing that a fit replaces differs, but for what memory may since have rounded off the sighting."""
    if not seen or seen.symbol != leaf.symbol:
        return False
    own, real = _numbers(leaf), _numbers(seen)
    # A message's quaternion loses a little too.
    return all(
        abs(value - real[name]) < 1e-7 or rounded(value, name, unit) == real[name] for name, value in own.items()
    )


def _numbers(leaf: Instance) -> dict[str, float]:
    attributes = {ATTRIBUTE + name: leaf.attributes.get(name, 0.0) for name in (*COLOURS, "stroke", "skew")}
    return {name: getattr(leaf, name) for name in (*STATE, "width", "height")} | attributes
