"""Degrees of freedom (6.5, 6.6), and the joints that they imply.

Counting boxes needs a space to be sampled densely, and a few noisy seconds do not. So the relative
poses are fitted with each joint in turn, and the one with least freedom that leaves only noise wins.
"""

import cmath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.identification.track_history import TrackHistory
from vividnet_ros.physics.model.joint_matching import IN_PLACE
from vividnet_ros.physics.model.kind_matching import placings
from vividnet_ros.physics.model.physics_model import GROUND, Joint, JointType, PhysicsModel
from vividnet_ros.scene.planar.polygons import Array

_LEAST_FRAMES = 15
# A path must turn this far, in radians, before it can be told from a straight one.
_LEAST_TURN = 0.5
# A blow this far off a line, as a sine, would have knocked a free body off it.
_ASKEW = 0.35
# A joint stands if no more than this share of the evidence is against it.
_MOST_AGAINST = 0.2
# One that holds only some bodies of a kind needs this many blows or clips, and a stay of this many frames counts.
_LEAST_CASES, _STAY = 2, 5
_MOST_TRIED = 100


class JointFit(NamedTuple):
    """A joint's `arm` in the moving frame, and its `anchor` and `axis` in the fixed one."""

    hold: JointType
    anchor: complex
    arm: complex = 0j
    axis: complex = 0j


def freedom(places: Array, angles: Array | None, size: float, tolerance: float) -> JointFit | None:
    """The joint that these poses of one frame in another keep to, or None for a free body. A disc has no `angles`."""

    def within(errors: Array) -> bool:
        return bool(np.quantile(np.abs(errors), 0.95) < tolerance)

    middle = complex(np.median(places.real), np.median(places.imag))
    unturned = angles is None or within((angles - np.median(angles)) * size / 4)
    if within(places - middle):
        return JointFit(JointType.STATIC if unturned else JointType.PINNED, middle)
    offsets = places - places.mean()
    axis = cmath.rect(1, cmath.phase((offsets**2).sum()) / 2)
    if unturned and within((offsets / axis).imag):
        return JointFit(JointType.SLIDING, complex(places.mean()), axis=axis)
    if angles is None:
        terms = np.column_stack((2 * offsets.real, 2 * offsets.imag, np.ones(len(places))))
        pivot = places.mean() + complex(*np.linalg.lstsq(terms, np.abs(offsets) ** 2, rcond=None)[0][:2])
        angles = np.unwrap(np.angle(places - pivot))
    headings = np.exp(1j * angles)
    anchor, arm = np.linalg.lstsq(np.column_stack((np.ones(len(places)), -headings)), places, rcond=None)[0].tolist()
    if np.ptp(angles) > _LEAST_TURN and within(places + arm * headings - anchor):
        return JointFit(JointType.PINNED, anchor, arm)
    return None


@dataclass(frozen=True)
class _Case:
    """One life against one holder, or the ground: where it was, and the joint that it kept to, in the looks' frames."""

    life: TrackHistory
    places: Array
    found: JointFit | None
    impacts: int = 0
    telling: bool = False
    symmetry: int = 1  # The holder's.


def joints_in(model: PhysicsModel, lives: Sequence[TrackHistory]) -> tuple[Joint, ...]:
    """The model's joints that these lives do not speak against, and those that they show."""
    cases: dict[tuple[int, int], list[_Case]] = defaultdict(list)
    looks = {kind.id: kind.look for kind in model.kinds}
    turns = {
        id(life): complex(placings(looks[life.kind], life.leaf)[0]) / cmath.rect(1, life.leaf.angle) for life in lives
    }
    lasting = [life for life in lives if life.frames.sum() >= _LEAST_FRAMES]
    for life in lasting:
        cases[life.kind, GROUND].append(_to_ground(life, turns[id(life)]))
        for other, frame in [(other, None) for other in life.grouper] + life.met:
            if id(other) in turns and not (life.still or other.still):
                held, holder = sorted(
                    (life, other), key=lambda one: (one.leaf.symmetry > 0, looks[one.kind].size, -one.kind)
                )
                cases[held.kind, holder.kind] += _to_holder(held, holder, turns[id(held)], turns[id(holder)], frame)
    found = [joint for (kind, holder), group in cases.items() for joint in _agreed(kind, holder, group, model.joints)]
    return (*found, *(joint for joint in model.joints if (joint.kind, joint.holder) not in cases))


def _to_ground(life: TrackHistory, turn: complex) -> _Case:
    clip, leaf = life.clip, life.leaf
    places, angles = clip.centres[life.frames, life.column], clip.angles[life.frames, life.column]
    found = freedom(places, angles if leaf.symmetry else None, leaf.size, life.tolerance)
    if found is None:
        return _Case(life, places, None)
    blows = [blow for blow in life.blows if not found.axis or abs((blow / found.axis).imag) > _ASKEW]
    # A swing about another point shows a pin by itself. Other joints show only in what a blow fails to do.
    swings = found.hold is JointType.PINNED and abs(found.arm) > life.tolerance
    return _Case(life, places, found._replace(arm=found.arm / turn * swings), len(blows), bool(blows) or swings)


def _to_holder(
    life: TrackHistory, holder: TrackHistory, turn: complex, holder_turn: complex, met: int | None
) -> list[_Case]:
    """`met` is the frame at which two that did not stay together were nearest."""
    clip, both, symmetry = life.clip, life.frames & holder.frames, holder.leaf.symmetry or 1
    apart = clip.centres[:, life.column] - clip.centres[:, holder.column]
    base = clip.angles[:, holder.column] if holder.leaf.symmetry else np.angle(np.nan_to_num(apart))
    places = apart * np.exp(-1j * base)
    if met is not None:
        return [_Case(life, places[met : met + 1] / holder_turn, None, symmetry=symmetry)] if both[met] else []
    if both.sum() < _LEAST_FRAMES:
        return []
    angles = (clip.angles[:, life.column] - base)[both] if life.leaf.symmetry else None
    tolerance = life.tolerance + holder.tolerance
    found = freedom(places[both], angles, life.leaf.size, tolerance)
    if found is None:
        return [_Case(life, places[both] / holder_turn, None, symmetry=symmetry)]
    # Things that only lie side by side, as on a belt, keep their places too, but do not turn as one.
    telling = np.ptp(np.unwrap(base[both])) > _LEAST_TURN or found.hold is JointType.PINNED
    arm = found.arm / turn * (abs(found.arm) > tolerance)
    found = JointFit(found.hold, found.anchor / holder_turn, arm, found.axis * abs(holder_turn) / holder_turn)
    return [
        _Case(life, places[both] / holder_turn, found, len(life.blows) + len(holder.blows), bool(telling), symmetry)
    ]


def _misses(joint: Joint, case: _Case) -> Array:
    """How far the case is from keeping to the joint in each of its frames, as a share of what is allowed."""
    offsets = np.outer(np.exp(2j * np.pi * np.arange(case.symmetry) / case.symmetry), case.places) - joint.anchor
    misses = np.abs((offsets / joint.axis).imag if joint.axis else np.abs(offsets) - abs(joint.arm))
    return misses[misses.mean(axis=1).argmin()] / (IN_PLACE * case.life.leaf.size)


def _agreed(kind: int, holder: int, cases: Sequence[_Case], known: Sequence[Joint]) -> Iterator[Joint]:
    """The joints between two kinds that the cases bear out. A case that one explains is no evidence for another."""
    telling = sorted(
        (case for case in cases if case.telling), key=lambda case: -np.abs(case.places - case.places[0]).max()
    )
    shown = [Joint(c.found.hold, kind, holder, c.found.arm, c.found.anchor, c.found.axis) for c in telling if c.found]
    proposed = [joint for joint in known if (joint.kind, joint.holder) == (kind, holder)]
    # What can turn may also be seen at rest, so the joints that allow motion are tried first.
    proposed = sorted(proposed + shown[:_MOST_TRIED], key=lambda joint: joint.hold is JointType.STATIC)
    left, standing = list(cases), []
    for joint in proposed:
        misses = [_misses(joint, case) for case in left]
        kept = [_keeps(joint, case, miss) for case, miss in zip(left, misses, strict=True)]
        bearing = [case for case, keeps in zip(left, kept, strict=True) if keeps and case.telling]
        # Against it is whatever lay at the joint's place for a while, or met the holder there, and then left.
        against = sum(
            not keeps and (miss < 0.5).sum() >= min(_STAY, len(miss)) for keeps, miss in zip(kept, misses, strict=True)
        )
        weight = max(sum(max(case.impacts, 1) for case in bearing), joint.clips * (not against))
        if weight and against <= _MOST_AGAINST * (against + len(bearing)):
            impacts = max(sum(case.impacts for case in bearing), joint.impacts)
            standing.append((replace(joint, clips=max(len(bearing), joint.clips), impacts=impacts), weight))
            left = [case for case, keeps in zip(left, kept, strict=True) if not keeps]
    # Where next to none of a kind was ever loose, all of it is held, wherever it may be.
    loose = sum(case.found is None or case.found.hold is not JointType.STATIC for case in left)
    for joint, weight in standing:
        alike = [other for other, _ in standing if other.hold is joint.hold]
        mostly = loose + sum(other.clips for other, _ in standing) - sum(other.clips for other in alike)
        everywhere = holder == GROUND and mostly <= _MOST_AGAINST * (mostly + sum(other.clips for other in alike))
        if everywhere or (weight >= _LEAST_CASES and (holder == GROUND or joint.clips >= _LEAST_CASES)):
            yield replace(joint, everywhere=everywhere)


def _keeps(joint: Joint, case: _Case, misses: Array) -> bool:
    if case.found is None:
        # A swing too small to be told from a straight path still keeps to its pin.
        return joint.hold is JointType.PINNED and len(misses) > 1 and bool(misses.max() < 0.5)
    allowed = case.found.hold in (joint.hold, JointType.STATIC) or (joint.hold is JointType.PINNED and bool(joint.arm))
    return allowed and bool(np.quantile(misses, 0.95) < 1)
