"""Interpolates between two key-frames of a composite (5.15)."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.attributes.morphing import arc, contour_like, morphed
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import shape_of
from vividnet_ros.scene.properties import PROPERTIES

# The parts of a key-frame: in the composite's own frame, and in the order of the route's slots.
Key: TypeAlias = tuple[Instance, ...]

# Differences between two examples below the following thresholds count as camera noise. Lower thresholds would make
# noise part of an attribute, and higher ones would lose small changes that were meant.

# In position, as a share of the part's position tolerance.
_PLACE_NOISE = 0.25
# In width, height or stroke, as a share of the part's longer side.
_SIDE_NOISE = 0.06
# In heading, in radians: about 4°.
_TURN_NOISE = 0.07
# In colour, as an RGB distance. It is large, since lighting differs between examples.
_COLOUR_NOISE = 0.13
# In any other attribute, most of which run from 0 to 1.
_VALUE_NOISE = 0.1
# In a contour, as a root-mean-square distance with the width and height scaled to 1.
_CONTOUR_NOISE = 0.035

# A step's length adds up changes of different kinds. Each of the following counts as much as a move by one position
# tolerance, and like that move is a few times its noise threshold.

# A turn, in radians.
_TURN_UNIT = 0.3
# A change in an attribute's value.
_VALUE_UNIT = 0.3
# A change of contour, measured as for `_CONTOUR_NOISE`.
_CONTOUR_UNIT = 0.08

# A path that bends by less than this many radians is taken as straight, since noise bends any three points a little.
_MIN_BEND = 0.2
# A bend of more than this many radians is ignored, since one step seldom goes far beyond half a circle.
_MAX_BEND = 1.2 * math.pi
# A direction is new if this share of its length lies outside the span of the known ones, which is an angle of about
# 33°. With a lower value, noisy examples of one attribute would count as several.
_MIN_NEW_SHARE = 0.55
# The shares of a step at which a moving part is tested for passing through another. Fewer could skip a thin part.
_PATH_SAMPLES = np.linspace(0, 1, 13)


class Step:
    """The change of every part from the key-frame `start` to the key-frame `end`.

    A part that turns as it moves swings about a fixed point, as a door does about its hinge. `tolerances` are the
    slots' position tolerances. `beyond` is a third key-frame, which shows how a part's path bends if its heading does
    not.

    `self.end` has the noise removed, and shares its unchanged parts with `start`. `moved` marks the changed parts,
    `swings` has their swings in radians, and `bodies` counts the groups that change independently. `vector` is the
    direction in which the step sets out, scaled to its whole `length`. The step is `rigid` if it is mostly motion, and
    not a change of size or look.
    """

    def __init__(self, start: Key, end: Key, tolerances: Array, beyond: Key | None = None) -> None:
        self.start, self._tolerances = start, tolerances
        ends, self.swings = list(start), np.zeros(len(start))
        leaders, followers = list[int](), 0
        # Parts whose outlines show their heading go first, so that the other parts of a limb can follow their swing.
        for slot in sorted(range(len(start)), key=lambda slot: (not start[slot].symmetry, -start[slot].size)):
            before, choices = start[slot], list(_descriptions(end[slot], start[slot]))
            plain = _denoised(
                before, min(choices, key=lambda after: _description_cost(before, after)), tolerances[slot]
            )
            if plain is before:
                continue
            bend = _bend(before, plain, beyond[slot], tolerances[slot]) if beyond else None
            carried = (
                _carried_by(before, choices, start[i], ends[i], self.swings[i], tolerances[slot]) for i in leaders
            )
            if followed := next(filter(None, carried), None):
                ends[slot], self.swings[slot] = followed
                followers += 1
            elif before.symmetry:
                after = min(
                    choices, key=lambda after: _description_cost(before, after, bend) + _pivot_gap(before, after, start)
                )
                ends[slot] = _denoised(before, after, tolerances[slot])
                self.swings[slot] = ends[slot].angle - before.angle
                leaders.append(slot)
            else:
                ends[slot], self.swings[slot] = plain, bend or 0.0
        self.end: Key = tuple(ends)
        self.moved = np.array([before is not after for before, after in zip(start, ends, strict=True)])
        self._leaders, self.bodies = leaders, int(self.moved.sum()) - followers
        changes = np.array([self._change(slot) for slot in range(len(start))])
        self.vector, self.length = changes.ravel(), float(np.linalg.norm(changes))
        self.rigid = bool(np.linalg.norm(changes[:, 3:]) < 0.5 * np.linalg.norm(changes[:, :3]))

    def at(self, share: float) -> Key:
        """Returns the parts after this share of the step, where 0 is its start and 1 its end."""
        return tuple(
            morphed(before, before, after, swing, share)
            for before, after, swing in zip(self.start, self.end, self.swings.tolist(), strict=True)
        )

    def implausibility(self) -> float:
        """Counts the bodies that swing about a point in empty space, and the parts that pass through a still one."""
        count = sum(_pivot_gap(self.start[slot], self.end[slot], self.start) for slot in self._leaders)
        still = [leaf for slot in np.flatnonzero(~self.moved) for leaf in self.start[slot].leaves()]
        for slot in np.flatnonzero(self.moved):
            before, swing = self.start[slot], self.swings[slot]
            path = before.centre + (self.end[slot].centre - before.centre) * np.array(
                [arc(swing, s) for s in _PATH_SAMPLES]
            )
            passing = (before.centre + (leaf.centre - path) * np.exp(-1j * swing * _PATH_SAMPLES) for leaf in still)
            gaps = [geometry.surface_distance(leaf, path) for leaf in still]
            gaps += [geometry.surface_distance(leaf, points) for points in passing for leaf in before.leaves()]
            count += any(gap.min() < 0 < min(gap[0], gap[-1]) for gap in gaps)
        return count

    def _change(self, slot: int) -> list[float]:
        """Returns one slot's changes in comparable units. The first three are its motion in x, y and heading."""
        before, after, swing = self.start[slot], self.end[slot], self.swings[slot]
        speed = (
            (after.centre - before.centre)
            / self._tolerances[slot]
            * cmath.rect(1 / np.sinc(swing / math.tau), -swing / 2)
        )
        gaps = {name: value - before.attributes.get(name, 0.0) for name, value in after.attributes.items()}
        return [
            *(speed.real, speed.imag, (after.angle - before.angle) / _TURN_UNIT * bool(before.symmetry)),
            *np.divide(
                (after.width - before.width, after.height - before.height), parts.LOG_SIZE_TOLERANCE * before.size
            ),
            *(gaps.pop(name, 0.0) / parts.COLOUR_TOLERANCE for name in COLOURS),
            gaps.pop("stroke", 0.0) / (parts.LOG_SIZE_TOLERANCE * before.size),
            math.hypot(*gaps.values()) / _VALUE_UNIT,
            _contour_gap(before, after) / _CONTOUR_UNIT,
        ]


def is_new(direction: Array, known: list[Array]) -> bool:
    """Returns whether a direction lies well outside the span of the known directions."""
    residual = direction
    if known:
        basis = np.array(known).T
        residual = direction - basis @ np.linalg.lstsq(basis, direction, rcond=None)[0]
    return bool(np.linalg.norm(residual) > _MIN_NEW_SHARE * np.linalg.norm(direction))


def pivot_of(before: Instance, after: Instance, swing: float) -> complex:
    """Returns the point about which a rotation by `swing` radians takes one centre to the other."""
    return before.centre + (after.centre - before.centre) / (1 - cmath.rect(1, swing))


def _descriptions(item: Instance, before: Instance) -> Iterator[Instance]:
    """Yields the equivalent choices of axes for `item`'s outline, each within half a turn of `before`'s angle."""
    if not (item.symmetry or before.symmetry):
        scale = item.size / before.size
        yield replace(item, angle=before.angle, width=before.width * scale, height=before.height * scale)
        return
    if item.parts:
        turns = range(item.symmetry or 1)
        found = [replace(item, angle=item.angle + math.tau * turn / len(turns)) for turn in turns]
    else:
        count = 6 if item.contour and item.symmetry > 1 else 1 if item.contour else 4
        guesses = (replace(before, angle=before.angle + math.tau * turn / count) for turn in range(count))
        found = [shape_of(item).continued(item, guess) for guess in guesses]
    for after in found:
        yield replace(after, angle=before.angle + geometry.wrapped(after.angle - before.angle))


def _contour_gap(before: Instance, after: Instance) -> float:
    """Returns the root-mean-square distance between two contours, with width and height scaled to 1."""
    if after.contour == before.contour or after.is_mark:
        return 0.0
    return float(np.sqrt(np.mean(np.abs(contour_like(after, before) - contour_like(before, before)) ** 2)))


def _description_cost(before: Instance, after: Instance, bend: float | None = None) -> float:
    """Returns how unlikely it is that `after` describes the part along the same axes as `before`.

    Stretching costs more than turning, and a part is expected to turn as far as its path bends.
    """
    turn = after.angle - before.angle
    stretch = abs(math.log(after.width / before.width)) + abs(math.log(after.height / before.height))
    skew = abs(after.attributes.get("skew", 0.0) - before.attributes.get("skew", 0.0))
    return 2 * (stretch + skew) + 0.15 * abs(turn) + (0 if bend is None else min(abs(turn - bend), 1))


def _pivot_gap(before: Instance, after: Instance, key: Key) -> float:
    """Returns how far a turning part's pivot lies from the part and from its nearest neighbour, from 0 to 1.

    A real hinge lies on both, and gives 0.
    """
    if abs(turn := after.angle - before.angle) < _TURN_NOISE:
        return 0.0
    others = [part for part in key if part is not before]
    pivot, length = pivot_of(before, after, turn), max(before.width, before.height)
    gaps = [min(length, *(_from_box(part, pivot) for part in near)) for near in ([before], others) if near]
    return sum(gaps) / len(gaps) / length


def _from_box(part: Instance, point: complex) -> float:
    """Returns the distance from a point to the part's box, or 0 inside it."""
    local = (point - part.centre) * cmath.rect(1, -part.angle)
    return math.hypot(max(abs(local.real) - part.width / 2, 0), max(abs(local.imag) - part.height / 2, 0))


def _carried_by(
    before: Instance, choices: Sequence[Instance], start: Instance, end: Instance, swing: float, tolerance: float
) -> tuple[Instance, float] | None:
    """Returns the moved part and its swing, if it moved rigidly with the part that went from `start` to `end`."""
    after = min(choices, key=lambda after: _description_cost(replace(before, angle=before.angle + swing), after))
    carried = before.moved(end.centre + cmath.rect(1, swing) * (before.centre - start.centre), swing)
    if not before.symmetry:
        after = replace(after, angle=carried.angle)
    if (
        abs(carried.centre - after.centre) > 2 * _PLACE_NOISE * tolerance
        or abs(after.angle - carried.angle) > _TURN_UNIT
    ):
        return None
    return _denoised(carried, after.moved(carried.centre, carried.angle - after.angle), tolerance), swing


def _bend(before: Instance, after: Instance, beyond: Instance, tolerance: float) -> float | None:
    """Returns the angle in radians of the arc from `before` to `after`, on the circle that also meets `beyond`.

    Returns None if the three centres are too close together, or if the angle is implausibly large.
    """
    first, second = before.centre - beyond.centre, after.centre - beyond.centre
    if min(abs(first), abs(second), abs(first - second)) < tolerance:
        return None
    swing = 2 * cmath.phase(second / first)
    return None if abs(swing) > _MAX_BEND else swing * (abs(swing) > _MIN_BEND)


def _denoised(before: Instance, after: Instance, tolerance: float) -> Instance:
    """Returns `before` with only those changes towards `after` that exceed noise, or `before` itself if none do."""
    side = _SIDE_NOISE * max(before.width, before.height)
    turned = abs(after.angle - before.angle) > _TURN_NOISE
    centre = after.centre if turned or abs(after.centre - before.centre) > _PLACE_NOISE * tolerance else before.centre
    tinted = math.dist(after.colour, before.colour) > _COLOUR_NOISE
    attributes = {
        name: value
        for name, value in after.attributes.items()
        if name not in PROPERTIES
        and (
            tinted
            if name in COLOURS
            else abs(value - before.attributes.get(name, 0.0)) > (side if name == "stroke" else _VALUE_NOISE)
        )
    }
    width, height = (
        new if abs(new - old) > side else old
        for new, old in ((after.width, before.width), (after.height, before.height))
    )
    changed = replace(
        before, x=centre.real, y=centre.imag, angle=after.angle if turned else before.angle, width=width, height=height,
        attributes={**before.attributes, **attributes},
        contour=after.contour if _contour_gap(before, after) > _CONTOUR_NOISE else before.contour,
    )  # fmt: skip
    return before if changed == before else morphed(before, before, changed, 0.0)
