"""Finds the bodies' degrees of freedom (6.5, 6.6), and the joints that those imply.

The thesis counts boxes, which needs a densely sampled space, and a few noisy seconds do not give one. So each type of
joint is fitted to the relative poses, and the one with least freedom that leaves only noise is chosen.
"""

import cmath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.identification.track_history import TrackHistory
from vividnet_ros.physics.model.joint_matching import JOINT_TOLERANCE
from vividnet_ros.physics.model.kind_matching import alignments
from vividnet_ros.physics.model.physics_model import GROUND, Joint, JointType, PhysicsModel
from vividnet_ros.scene.planar.polygons import Array

# A track, or a pair, must be measured in this many frames. In fewer, a free body could keep to a joint by chance.
_MIN_FRAMES = 15
# The turn, in radians, that an arc needs before it can be told from a straight line. Two bodies must also turn this far
# together before they count as attached rather than side by side.
_MIN_TURN = 0.5
# A body slides only if it gets this share of its size from its usual place. Where two parts meet, the seam between
# their outlines wanders by less than that.
_MIN_SLIDE = 0.1
# A collision tests a rail only if the sine of its angle to the rail exceeds this (about 20°). A straighter one would
# leave a free body on the line too.
_MIN_OFF_AXIS_SINE = 0.35
# The share of the evidence that may contradict a joint. It is above 0 since tracks are sometimes misread.
_MAX_AGAINST = 0.2
# The collisions or clips needed for a joint that holds only some bodies of a kind. One could be a coincidence.
_MIN_CASES = 2
# A body that is at a joint's place for this many frames, without being held, counts against the joint. One that is
# there for fewer may only be passing.
_MIN_STAY_FRAMES = 5
# The maximum number of new joints proposed for a pair of kinds. Each is tested on every case, which takes time.
_MAX_PROPOSALS = 100


class JointFit(NamedTuple):
    """A fitted joint: its type, its `arm` in the moving frame, and its `anchor` and `axis` in the fixed frame."""

    hold: JointType
    anchor: complex
    arm: complex = 0j
    axis: complex = 0j


def fit_joint(places: Array, angles: Array | None, size: float, tolerance: float) -> JointFit | None:
    """Returns the joint that explains these poses within `tolerance`, or None if the body is free.

    `places` and `angles` are the moving frame's poses in the fixed frame. `angles` is None for a disc.
    """

    def within(errors: Array) -> bool:
        return bool(np.quantile(np.abs(errors), 0.95) < tolerance)

    middle = complex(np.median(places.real), np.median(places.imag))
    unturned = angles is None or within((angles - np.median(angles)) * size / 4)
    if within(places - middle):
        return JointFit(JointType.STATIC if unturned else JointType.PINNED, middle)
    offsets = places - places.mean()
    axis = cmath.rect(1, cmath.phase((offsets**2).sum()) / 2)
    if unturned and within((offsets / axis).imag):
        if np.quantile(np.abs(places - middle), 0.95) < _MIN_SLIDE * size:
            return JointFit(JointType.STATIC, middle)
        return JointFit(JointType.SLIDING, complex(places.mean()), axis=axis)
    if angles is None:
        # A disc shows no heading, so fit a circle to its path and use its angle about that circle's centre.
        terms = np.column_stack((2 * offsets.real, 2 * offsets.imag, np.ones(len(places))))
        pivot = places.mean() + complex(*np.linalg.lstsq(terms, np.abs(offsets) ** 2, rcond=None)[0][:2])
        angles = np.unwrap(np.angle(places - pivot))
    headings = np.exp(1j * angles)
    anchor, arm = np.linalg.lstsq(np.column_stack((np.ones(len(places)), -headings)), places, rcond=None)[0].tolist()
    if np.ptp(angles) > _MIN_TURN and within(places + arm * headings - anchor):
        return JointFit(JointType.PINNED, anchor, arm)
    return None


@dataclass(frozen=True)
class _Case:
    """The evidence from one track about a joint to one holder, or to the ground.

    `places` is its path in the frame of the holder's look, and `found` the joint that fits it. The case is
    `informative` if a free body would have moved differently.
    """

    history: TrackHistory
    places: Array
    found: JointFit | None
    impacts: int = 0
    informative: bool = False
    symmetry: int = 1  # The holder's order of rotational symmetry.


def joints_in(model: PhysicsModel, histories: Sequence[TrackHistory]) -> tuple[Joint, ...]:
    """Returns the joints that these histories show, and those of the model's joints that they do not contradict."""
    cases: dict[tuple[int, int], list[_Case]] = defaultdict(list)
    looks = {kind.id: kind.look for kind in model.kinds}
    # A driven body keeps to whatever path it is given.
    histories = [history for history in histories if not model.kinds[model.row(history.kind) - 1].pushes]
    # For each track, the turn and scaling from its kind's look to its own frame, as a complex factor.
    turns = {
        id(history): complex(alignments(looks[history.kind], history.leaf)[0]) / cmath.rect(1, history.leaf.angle)
        for history in histories
    }
    lasting = [history for history in histories if history.frames.sum() >= _MIN_FRAMES]
    for history in lasting:
        cases[history.kind, GROUND].append(_ground_case(history, turns[id(history)]))
        for other, frame in [(other, None) for other in history.companions] + history.encounters:
            if id(other) in turns and not (history.still or other.still):
                held, holder = sorted(
                    (history, other), key=lambda track: (track.leaf.symmetry > 0, looks[track.kind].size, -track.kind)
                )
                cases[held.kind, holder.kind] += _holder_cases(held, holder, turns[id(held)], turns[id(holder)], frame)
    found = [
        joint
        for (kind, holder), group in cases.items()
        for joint in _supported_joints(kind, holder, group, model.joints)
    ]
    return (*found, *(joint for joint in model.joints if (joint.kind, joint.holder) not in cases))


def _ground_case(history: TrackHistory, turn: complex) -> _Case:
    """Returns the evidence for a joint between a track and the ground."""
    clip, leaf = history.clip, history.leaf
    places, angles = clip.centres[history.frames, history.column], clip.angles[history.frames, history.column]
    if history.still:
        found: JointFit | None = JointFit(JointType.STATIC, complex(np.median(places.real), np.median(places.imag)))
    else:
        found = fit_joint(places, angles if leaf.symmetry else None, leaf.size, history.tolerance)
    # An outline that is misread now and then also keeps to a line or a point, but shows no freedom.
    if found is None or not (history.still or history.moves_smoothly):
        return _Case(history, places, found)
    tests = [
        direction
        for direction in history.impact_directions
        if not found.axis or abs((direction / found.axis).imag) > _MIN_OFF_AXIS_SINE
    ]
    # A swing about another point proves a pin. Other joints show only when a collision or gravity fails to move the
    # body.
    swings = found.hold is JointType.PINNED and abs(found.arm) > history.tolerance
    return _Case(
        history,
        places,
        found._replace(arm=found.arm / turn * swings),
        len(tests),
        bool(tests) or swings or history.hung,
    )


def _holder_cases(
    history: TrackHistory, holder: TrackHistory, turn: complex, holder_turn: complex, nearest_frame: int | None
) -> list[_Case]:
    """Returns the evidence for a joint between two tracks, as one case or none.

    `nearest_frame` is the frame of their closest approach, or None if they stayed together.
    """
    clip, both, symmetry = history.clip, history.frames & holder.frames, holder.leaf.symmetry or 1
    apart = clip.centres[:, history.column] - clip.centres[:, holder.column]
    base = clip.angles[:, holder.column] if holder.leaf.symmetry else np.angle(np.nan_to_num(apart))
    places = apart * np.exp(-1j * base)
    if nearest_frame is not None:
        return (
            [_Case(history, places[nearest_frame : nearest_frame + 1] / holder_turn, None, symmetry=symmetry)]
            if both[nearest_frame]
            else []
        )
    if both.sum() < _MIN_FRAMES:
        return []
    angles = (clip.angles[:, history.column] - base)[both] if history.leaf.symmetry else None
    tolerance = history.tolerance + holder.tolerance
    found = fit_joint(places[both], angles, history.leaf.size, tolerance)
    if found is None:
        return [_Case(history, places[both] / holder_turn, None, symmetry=symmetry)]
    # Things that only lie side by side, as on a belt, keep their places too, but do not turn as one.
    informative = np.ptp(np.unwrap(base[both])) > _MIN_TURN or found.hold is JointType.PINNED
    arm = found.arm / turn * (abs(found.arm) > tolerance)
    found = JointFit(found.hold, found.anchor / holder_turn, arm, found.axis * abs(holder_turn) / holder_turn)
    return [
        _Case(
            history,
            places[both] / holder_turn,
            found,
            len(history.impact_directions) + len(holder.impact_directions),
            bool(informative),
            symmetry,
        )
    ]


def _misses(joint: Joint, case: _Case) -> Array:
    """Returns how far the case is from obeying the joint in each frame, as a share of the allowed distance."""
    offsets = np.outer(np.exp(2j * np.pi * np.arange(case.symmetry) / case.symmetry), case.places) - joint.anchor
    misses = np.abs((offsets / joint.axis).imag if joint.axis else np.abs(offsets) - abs(joint.arm))
    return misses[misses.mean(axis=1).argmin()] / (JOINT_TOLERANCE * case.history.leaf.size)


def _supported_joints(kind: int, holder: int, cases: Sequence[_Case], known: Sequence[Joint]) -> Iterator[Joint]:
    """Yields the joints between two kinds that the cases support.

    Joints are accepted greedily, and a case that one joint explains is no evidence for another.
    """
    informative = sorted(
        (case for case in cases if case.informative), key=lambda case: -np.abs(case.places - case.places[0]).max()
    )
    shown = [
        Joint(c.found.hold, kind, holder, c.found.arm, c.found.anchor, c.found.axis) for c in informative if c.found
    ]
    proposed = [joint for joint in known if (joint.kind, joint.holder) == (kind, holder)]
    # What can turn may also be seen at rest, so the joints that allow motion are tried first.
    proposed = sorted(proposed + shown[:_MAX_PROPOSALS], key=lambda joint: joint.hold is JointType.STATIC)
    left, accepted = list(cases), []
    for joint in proposed:
        misses = [_misses(joint, case) for case in left]
        obeyed = [_obeys(joint, case, miss) for case, miss in zip(left, misses, strict=True)]
        supporting = [case for case, obeys in zip(left, obeyed, strict=True) if obeys and case.informative]
        # A body contradicts the joint if it lay at the joint's place, or met the holder there, and then left.
        against = sum(
            not obeys and (miss < 0.5).sum() >= min(_MIN_STAY_FRAMES, len(miss))
            for obeys, miss in zip(obeyed, misses, strict=True)
        )
        weight = max(sum(max(case.impacts, 1) for case in supporting), joint.clips * (not against))
        if weight and against <= _MAX_AGAINST * (against + len(supporting)):
            impacts = max(sum(case.impacts for case in supporting), joint.impacts)
            accepted.append((replace(joint, clips=max(len(supporting), joint.clips), impacts=impacts), weight))
            left = [case for case, obeys in zip(left, obeyed, strict=True) if not obeys]
    # If almost no body of the kind was ever loose, the joint holds all of that kind, wherever they are.
    loose = sum(case.found is None or case.found.hold is not JointType.STATIC for case in left)
    for joint, weight in accepted:
        alike = [other for other, _ in accepted if other.hold is joint.hold]
        exceptions = loose + sum(other.clips for other, _ in accepted) - sum(other.clips for other in alike)
        everywhere = holder == GROUND and exceptions <= _MAX_AGAINST * (
            exceptions + sum(other.clips for other in alike)
        )
        if everywhere or (weight >= _MIN_CASES and (holder == GROUND or joint.clips >= _MIN_CASES)):
            yield replace(joint, everywhere=everywhere)


def _obeys(joint: Joint, case: _Case, misses: Array) -> bool:
    """Whether the case's motion is consistent with the joint."""
    if case.found is None:
        # A swing too small to be told from a straight path still keeps to its pin.
        return joint.hold is JointType.PINNED and len(misses) > 1 and bool(misses.max() < 0.5)
    allowed = case.found.hold in (joint.hold, JointType.STATIC) or (joint.hold is JointType.PINNED and bool(joint.arm))
    return allowed and bool(np.quantile(misses, 0.5 if case.history.still else 0.95) < 1)
