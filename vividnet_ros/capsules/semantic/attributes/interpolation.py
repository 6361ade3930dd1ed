"""The way from one key-frame of an object to another (5.15)."""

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

# A route's parts in the object's own frame, in the order of its slots.
Key: TypeAlias = tuple[Instance, ...]

# Differences below these are the camera's noise: shares of a part's room and of its longer side, and radians.
_PLACE_NOISE, _SIDE_NOISE, _TURN_NOISE = 0.25, 0.06, 0.07
_COLOUR_NOISE, _VALUE_NOISE, _CONTOUR_NOISE = 0.13, 0.1, 0.035
# A turn, or a change of an attribute or a contour, that counts as much as a place's whole room.
_TURN, _VALUE, _CONTOUR = 0.3, 0.3, 0.08
_LEAST_BEND, _MOST_BEND = 0.2, 1.2 * math.pi
# A direction is a new one if this share of it lies outside the others.
_NEW = 0.55
_SHARES = np.linspace(0, 1, 13)


class Step:
    """A part that turns as it moves swings about the one point that stays fixed, as a door does about its hinge.

    `end` is the far key-frame, with the same objects as `start` where only noise had changed them.
    `beyond` is a further key-frame, which shows how the path of a part bends where its heading does not.
    """

    def __init__(self, start: Key, end: Key, room: Array, beyond: Key | None = None) -> None:
        self.start, self._room = start, room
        ends, self.swings = list(start), np.zeros(len(start))
        leaders, followers = list[int](), 0
        # Parts that show their heading go first, and the others of a limb follow them.
        for slot in sorted(range(len(start)), key=lambda slot: (not start[slot].symmetry, -start[slot].size)):
            before, choices = start[slot], list(_descriptions(end[slot], start[slot]))
            plain = _denoised(before, min(choices, key=lambda after: _effort(before, after)), room[slot])
            if plain is before:
                continue
            bend = _bend(before, plain, beyond[slot], room[slot]) if beyond else None
            led = (_led(before, choices, start[i], ends[i], self.swings[i], room[slot]) for i in leaders)
            if followed := next(filter(None, led), None):
                ends[slot], self.swings[slot] = followed
                followers += 1
            elif before.symmetry:
                after = min(choices, key=lambda after: _effort(before, after, bend) + _unhinged(before, after, start))
                ends[slot] = _denoised(before, after, room[slot])
                self.swings[slot] = ends[slot].angle - before.angle
                leaders.append(slot)
            else:
                ends[slot], self.swings[slot] = plain, bend or 0.0
        self.end: Key = tuple(ends)
        self.moved = np.array([before is not after for before, after in zip(start, ends, strict=True)])
        self._leaders, self.bodies = leaders, int(self.moved.sum()) - followers
        changes = np.array([self._change(slot) for slot in range(len(start))])
        # The direction in which it sets out, as long as the whole way.
        self.vector, self.length = changes.ravel(), float(np.linalg.norm(changes))
        self.rigid = bool(np.linalg.norm(changes[:, 3:]) < 0.5 * np.linalg.norm(changes[:, :3]))

    def at(self, share: float) -> Key:
        return tuple(
            morphed(before, before, after, swing, share)
            for before, after, swing in zip(self.start, self.end, self.swings.tolist(), strict=True)
        )

    def awkwardness(self) -> float:
        """Counts the bodies that swing about nothing, and the parts that pass through one that stays."""
        count = sum(_unhinged(self.start[slot], self.end[slot], self.start) for slot in self._leaders)
        still = [leaf for slot in np.flatnonzero(~self.moved) for leaf in self.start[slot].leaves()]
        for slot in np.flatnonzero(self.moved):
            before, swing = self.start[slot], self.swings[slot]
            path = before.centre + (self.end[slot].centre - before.centre) * np.array([arc(swing, s) for s in _SHARES])
            passing = (before.centre + (leaf.centre - path) * np.exp(-1j * swing * _SHARES) for leaf in still)
            gaps = [geometry.surface_distance(leaf, path) for leaf in still]
            gaps += [geometry.surface_distance(leaf, own) for own in passing for leaf in before.leaves()]
            count += any(own.min() < 0 < min(own[0], own[-1]) for own in gaps)
        return count

    def _change(self, slot: int) -> list[float]:
        before, after, swing = self.start[slot], self.end[slot], self.swings[slot]
        speed = (
            (after.centre - before.centre) / self._room[slot] * cmath.rect(1 / np.sinc(swing / math.tau), -swing / 2)
        )
        gaps = {name: value - before.attributes.get(name, 0.0) for name, value in after.attributes.items()}
        return [
            *(speed.real, speed.imag, (after.angle - before.angle) / _TURN * bool(before.symmetry)),
            *np.divide((after.width - before.width, after.height - before.height), parts.LOG_SIZE * before.size),
            *(gaps.pop(name, 0.0) / parts.COLOUR for name in COLOURS),
            gaps.pop("stroke", 0.0) / (parts.LOG_SIZE * before.size),
            math.hypot(*gaps.values()) / _VALUE,
            _contour_gap(before, after) / _CONTOUR,
        ]


def is_new(direction: Array, known: list[Array]) -> bool:
    left = direction
    if known:
        basis = np.array(known).T
        left = direction - basis @ np.linalg.lstsq(basis, direction, rcond=None)[0]
    return bool(np.linalg.norm(left) > _NEW * np.linalg.norm(direction))


def pivot_of(before: Instance, after: Instance, swing: float) -> complex:
    return before.centre + (after.centre - before.centre) / (1 - cmath.rect(1, swing))


def _descriptions(item: Instance, before: Instance) -> Iterator[Instance]:
    """The ways to describe an outline along the axes of an earlier one, each within half a turn of it."""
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
    if after.contour == before.contour or after.is_mark:
        return 0.0
    return float(np.sqrt(np.mean(np.abs(contour_like(after, before) - contour_like(before, before)) ** 2)))


def _effort(before: Instance, after: Instance, bend: float | None = None) -> float:
    """How unlikely it is that `after` describes the part along its old axes. It mostly turns as its path bends."""
    turn = after.angle - before.angle
    stretch = abs(math.log(after.width / before.width)) + abs(math.log(after.height / before.height))
    skew = abs(after.attributes.get("skew", 0.0) - before.attributes.get("skew", 0.0))
    return 2 * (stretch + skew) + 0.15 * abs(turn) + (0 if bend is None else min(abs(turn - bend), 1))


def _unhinged(before: Instance, after: Instance, key: Key) -> float:
    """From 0 to 1, how far the point that it would swing about is from the part itself, and from any other."""
    if abs(turn := after.angle - before.angle) < _TURN_NOISE:
        return 0.0
    others = [part for part in key if part is not before]
    pivot, length = pivot_of(before, after, turn), max(before.width, before.height)
    gaps = [min(length, *(_from_box(part, pivot) for part in near)) for near in ([before], others) if near]
    return sum(gaps) / len(gaps) / length


def _from_box(part: Instance, point: complex) -> float:
    local = (point - part.centre) * cmath.rect(1, -part.angle)
    return math.hypot(max(abs(local.real) - part.width / 2, 0), max(abs(local.imag) - part.height / 2, 0))


def _led(
    before: Instance, choices: Sequence[Instance], start: Instance, end: Instance, swing: float, room: float
) -> tuple[Instance, float] | None:
    """The part and its swing, if it has moved as one body with the part that went from `start` to `end`."""
    after = min(choices, key=lambda after: _effort(replace(before, angle=before.angle + swing), after))
    carried = before.moved(end.centre + cmath.rect(1, swing) * (before.centre - start.centre), swing)
    if not before.symmetry:
        after = replace(after, angle=carried.angle)
    if abs(carried.centre - after.centre) > 2 * _PLACE_NOISE * room or abs(after.angle - carried.angle) > _TURN:
        return None
    return _denoised(carried, after.moved(carried.centre, carried.angle - after.angle), room), swing


def _bend(before: Instance, after: Instance, beyond: Instance, room: float) -> float | None:
    """The turn of the arc between two places, on the circle through a third."""
    first, second = before.centre - beyond.centre, after.centre - beyond.centre
    if min(abs(first), abs(second), abs(first - second)) < room:
        return None
    swing = 2 * cmath.phase(second / first)
    return None if abs(swing) > _MOST_BEND else swing * (abs(swing) > _LEAST_BEND)


def _denoised(before: Instance, after: Instance, room: float) -> Instance:
    """`before`, with those of the differences to `after` that are more than noise."""
    side = _SIDE_NOISE * max(before.width, before.height)
    turned = abs(after.angle - before.angle) > _TURN_NOISE
    centre = after.centre if turned or abs(after.centre - before.centre) > _PLACE_NOISE * room else before.centre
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
