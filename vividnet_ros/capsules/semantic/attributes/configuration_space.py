"""A route's configuration space (5.2): the parts at any values of its attributes, and the values of any parts."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

import numpy as np

from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.attributes.attribute import Attribute, KeyFrame
from vividnet_ros.capsules.semantic.attributes.morphing import morphed
from vividnet_ros.capsules.semantic.misfit import Aspect, PartFeatures, fitted, misfits
from vividnet_ros.capsules.semantic.parts import Parts, Slots
from vividnet_ros.scene.planar.polygons import Array

# One frame of each free attribute, by its index.
Choice: TypeAlias = tuple[int, ...]

# Every pose is within this misfit of one that hypotheses are grown from, unless that takes too many.
_COVER, _MOST_FORMS = 0.36, 150
# An attribute echoes another if all its frames are within this misfit of that one's.
_ECHO = 0.2
# Of two readings the one with fewer attributes wins, and values below this share are not told from 0.
_FAINT, _MOST_PRICE = 0.03, 0.02
_SWEEPS, _NEARBY = 4, 4
# The misfit of a slot that no part is near.
_LOST = 4.0


class _Changes(NamedTuple):
    """(frames, slots) of what an attribute does: a place z goes to `spins` × z + `offsets`."""

    spins: Array
    offsets: Array
    turns: Array
    growth: Array
    shapes: Array
    traits: Array


class RedundantAttribute(NamedTuple):
    """A redundant attribute (5.2.3): its value at each frame of the free one with this index."""

    attribute: Attribute
    source: int
    values: Array


class ConfigurationSpace:
    """The attributes act one after another on the rest pose: adjectives first, and a wrist before its shoulder."""

    def __init__(self, rest: Slots, reach: float, attributes: Sequence[Attribute] = ()) -> None:
        self.rest, self._reach = rest, reach
        self.slots = lru_cache(maxsize=256)(self._slots)
        # The parts' own attributes count only where one of these changes them.
        self._watched = sorted(
            {
                name
                for attribute in attributes
                for leg in attribute.legs
                for before, after in zip(leg.step.start, leg.step.end, strict=True)
                for name, value in after.attributes.items()
                if after.parts and name not in parts.MEASURED and value != before.attributes.get(name)
            }
        )
        self._looks = PartFeatures.of(rest, self._watched)
        sampled = {attribute: self._sampled(attribute) for attribute in attributes}
        self.moving = {own: np.any([leg.step.moved for leg in own.legs], axis=0) for own in attributes}
        sources: dict[Attribute, tuple[Attribute, Array]] = {}
        free: list[Attribute] = []
        for attribute in sorted(attributes, key=lambda own: -own.length * 0.9 ** attributes.index(own)):
            apart = ((other, self._apart(sampled[other], sampled[attribute])) for other in free)
            if near := next((pair for pair in apart if pair[1].min(axis=0).max() < _ECHO), None):
                sources[attribute] = near[0], attribute.values[near[1].argmin(axis=1)]
            else:
                free.append(attribute)
        self.free = sorted(free, key=lambda own: (own.verb, self.moving[own].sum()))
        self.echoes = [
            RedundantAttribute(own, self.free.index(source), values) for own, (source, values) in sources.items()
        ]
        self._changes = [self._changes_of(attribute, sampled[attribute]) for attribute in self.free]
        self._covers = [self._cover(sampled[attribute]) for attribute in self.free]
        self._prices = np.array([min((_FAINT * own.length) ** 2, _MOST_PRICE) for own in self.free])
        self.at_rest: Choice = (0,) * len(self.free)

    @property
    def attributes(self) -> list[Attribute]:
        return [*self.free, *(echo.attribute for echo in self.echoes)]

    def forms(self) -> list[Choice]:
        """Choices that between them come close to every pose."""
        if math.prod(map(len, self._covers)) <= _MOST_FORMS:
            return list(product(*self._covers))
        alone = [
            (*self.at_rest[:index], frame, *self.at_rest[index + 1 :])
            for index, cover in enumerate(self._covers)
            for frame in cover
        ]
        rng = np.random.default_rng(0)
        mixed = zip(*(rng.choice(cover, _MOST_FORMS).tolist() for cover in self._covers), strict=True)
        return list(dict.fromkeys((*alone, *mixed)))[: max(_MOST_FORMS, len(alone))]

    def values(self, choice: Choice) -> dict[str, float]:
        found = {own.name: float(own.values[frame]) for own, frame in zip(self.free, choice, strict=True)}
        return found | {echo.attribute.name: float(echo.values[choice[echo.source]]) for echo in self.echoes}

    def decode(self, choice: Choice, values: Mapping[str, float] | None = None) -> KeyFrame:
        """The decoder g: the parts at this choice, except for the attributes that are given values."""
        values = values or {}
        frames = [own.frames[frame] for own, frame in zip(self.free, choice, strict=True)]
        for index, own in (*((echo.source, echo.attribute) for echo in self.echoes), *enumerate(self.free)):
            if own.name in values:
                frames[index] = own.at(values[own.name])
        key = self.rest.items
        for frame in frames:
            key = tuple(map(morphed, key, self.rest.items, frame.key, frame.swings.tolist()))
        return KeyFrame(key, sum((frame.swings for frame in frames), np.zeros(len(key))))

    def search(self, choice: Choice, table: Parts, origin: complex, similarity: complex) -> Choice:
        """The choice that puts most slots on some part, with the object at this pose."""
        near = np.flatnonzero(np.abs(table.centres - origin) < 4 * self._reach * abs(similarity))
        seen, other = (
            PartFeatures.of(table, self._watched).take(near),
            self.rest.symbols[:, None] != table.symbols[near],
        )
        for index in reversed(range(len(choice))):
            choices = self._varied(choice, (index,))
            own = self._looks_at(choices).take(np.s_[:, :, None])
            found = misfits(own, seen, self.rest.room[:, None], origin, similarity)[..., : Aspect.LOOK].sum(axis=-1)
            costs = np.minimum(found + 2 * other, _LOST).min(axis=2, initial=_LOST).sum(axis=1)
            costs[choice[index]] -= 0.5
            choice = tuple(choices[costs.argmin()].tolist())
        return choice

    def encode(
        self, choice: Choice, slots: Array, table: Parts, rows: Array, similarity: complex
    ) -> tuple[Choice, complex, complex]:
        """The encoder γ: the choice, origin and similarity that best explain these rows in these slots.

        It varies each attribute in turn, and also each two that move the same part and so stand in for each other.
        """
        seen, room, settled = PartFeatures.of(table, self._watched).take(rows), self.rest.room[slots], 0
        moving = [self.moving[own][slots] for own in self.free]
        shown = [index for index in reversed(range(len(choice))) if moving[index].any()]
        pairs = [(a, b) for a, b in combinations(shown, 2) if (moving[a] & moving[b]).any()]
        turns = [*((index,) for index in shown), *pairs] or [()]
        for varied in turns * _SWEEPS:
            choices = self._varied(choice, varied)
            own = self._looks_at(choices).take(np.s_[:, slots])
            origins, similarities = fitted(own, seen, room, similarity)
            costs = np.log1p(misfits(own, seen, room, origins, similarities)).sum(axis=(1, 2))
            best = int((costs + (choices > 0) @ self._prices).argmin())
            settled = settled + 1 if choices[best].tolist() == list(choice) else 1
            choice, origin, similarity = tuple(choices[best].tolist()), origins[best, 0], similarities[best, 0]
            if settled == len(turns):
                break
        return choice, complex(origin), complex(similarity)

    def _slots(self, choice: Choice) -> Slots:
        return Slots.within(self.decode(choice).key, self._reach) if any(choice) else self.rest

    def _varied(self, choice: Choice, indices: tuple[int, ...]) -> Array:
        """(B, attributes) of choices: with every frame of one attribute, or with the nearby frames of two."""
        frames = [np.arange(len(self.free[index].frames)) for index in indices]
        if len(indices) > 1:
            frames = [own[np.abs(own - choice[index]) <= _NEARBY] for own, index in zip(frames, indices, strict=True)]
        choices = np.tile(choice, (math.prod(map(len, frames)), 1))
        for index, grid in zip(indices, np.meshgrid(*frames), strict=True):
            choices[:, index] = grid.ravel()
        return choices

    def _looks_at(self, choices: Array) -> PartFeatures:
        """(B, slots) of the parts."""
        (centres, sizes, shapes, traits), turns = self._looks, np.ones(1)
        for changes, frames in zip(self._changes, choices.T, strict=True):
            change = _Changes(*(column[frames] for column in changes))
            centres, turns, sizes = change.spins * centres + change.offsets, turns * change.turns, sizes * change.growth
            shapes, traits = shapes + change.shapes, traits + change.traits
        return PartFeatures(centres, sizes, parts.turned(shapes, turns), traits)

    def _sampled(self, attribute: Attribute) -> PartFeatures:
        """(frames, slots) of its frames."""
        items = [part for frame in attribute.frames for part in frame.key]
        distinct = {id(part): part for part in items}
        rows = {number: row for row, number in enumerate(distinct)}
        index = np.reshape([rows[id(part)] for part in items], (len(attribute.frames), -1))
        return PartFeatures.of(Parts.of(list(distinct.values())), self._watched).take(index)

    def _changes_of(self, attribute: Attribute, sampled: PartFeatures) -> _Changes:
        rest, spins = self._looks, np.exp(1j * np.array([frame.swings for frame in attribute.frames]))
        angles = np.array([[part.angle for part in frame.key] for frame in attribute.frames])
        turns = np.exp(1j * (angles - angles[0]))
        shapes = parts.turned(sampled.signatures, turns.conj()) - rest.signatures
        offsets = sampled.centres - spins * rest.centres
        return _Changes(spins, offsets, turns, sampled.sizes / rest.sizes, shapes, sampled.traits - rest.traits)

    def _apart(self, first: PartFeatures, second: PartFeatures, look: Array | float = 1.0) -> Array:
        """The worst part's misfit between each frame of the first and each of the second."""
        found = misfits(first.take(np.s_[:, None]), second, self.rest.room, 0j, 1 + 0j)
        return (found[..., : Aspect.LOOK].sum(axis=-1) + look * found[..., Aspect.LOOK]).max(axis=-1)

    def _cover(self, sampled: PartFeatures) -> list[int]:
        apart, cover = self._apart(sampled, sampled, self.rest.colour_weights**2), [0]
        # A hypothesis takes its pose from two centres, which magnifies a small move of parts that lie close.
        by_pairs = []
        for pair in combinations(np.argsort(-self.rest.sizes, kind="stable")[:3], 2):
            own = sampled.take(np.s_[:, list(pair)])
            baselines = np.diff(own.centres) + 1e-6 * self._reach
            found = misfits(own.take(np.s_[:, None]), own, np.ones(2), 0j, baselines / baselines[:, None])
            usable = np.abs(baselines) > 0.5 * own.sizes[:, :1]
            by_pairs.append(found[..., Aspect.SIZE : Aspect.LOOK].sum(axis=(2, 3)) * usable.T)
        apart = np.maximum(apart, np.min(by_pairs, axis=0) / 2 if by_pairs else 0)
        while (gaps := apart[cover].min(axis=0)).max() > _COVER:
            cover.append(int(gaps.argmax()))
        return cover
