"""A route's configuration space (5.2): decodes attribute values into parts, and encodes parts into values."""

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

# A point in a configuration space: for each free attribute, an index into its `frames`.
Choice: TypeAlias = tuple[int, ...]

# Every frame of an attribute lies within this squared misfit, or 0.6 tolerances, of a frame that hypotheses start from.
# A larger value misses poses between those frames, and a smaller one gives more forms to screen.
_COVER_MISFIT = 0.36
# The maximum number of combined forms of one route. Combinations grow exponentially with the number of attributes, and
# each is screened in every camera frame.
_MAX_FORMS = 150
# An attribute is redundant if each of its frames is within this squared misfit of a frame of another attribute. That is
# under half a tolerance, so the encoder could hardly tell the two apart.
_REDUNDANT_MISFIT = 0.2
# Values below about this, on the scale of 0 to 1, read as 0. It is about one sample, so that noise does not move an
# attribute off its rest pose, and of two equal readings the one with fewer attributes wins.
_MIN_VALUE = 0.03
# The cap on the misfit that is charged for that purpose, so that a long path's small but visible values are still read.
_MAX_PENALTY = 0.02
# The maximum number of passes of the encoder over all attributes. It bounds the time where the search does not settle.
_MAX_SWEEPS = 4
# Two attributes that are varied together each move by up to this many frames. That gives 81 combinations, where all
# their frames would give over a thousand.
_NEARBY_FRAMES = 4
# The squared misfit of a slot that has no part within two tolerances. The cap keeps a missing part from dominating.
_UNMATCHED_MISFIT = 4.0


class _Changes(NamedTuple):
    """What an attribute does to the rest pose, as (frames, slots) arrays.

    A position z goes to `spins` × z + `offsets`. Headings are multiplied by `turns` and sizes by `growth`, while
    `shapes` and `traits` are added to the signatures and the traits.
    """

    spins: Array
    offsets: Array
    turns: Array
    growth: Array
    shapes: Array
    traits: Array


class RedundantAttribute(NamedTuple):
    """An attribute that changes the parts as another one does (5.2.3), and so is read from that one.

    `source` is the index of that free attribute, and `values` has this attribute's value at each of its frames.
    """

    attribute: Attribute
    source: int
    values: Array


class ConfigurationSpace:
    """All the arrangements that a route's attributes can make of its rest pose.

    The `free` attributes are independent, and the `redundant` ones follow from them. They act one after another:
    adjectives before verbs, and those that move fewer parts first, such as a wrist before its shoulder. `slots(choice)`
    gives the expected parts at a choice, and `moving` marks the slots that each attribute changes.
    """

    def __init__(self, rest: Slots, reach: float, attributes: Sequence[Attribute] = ()) -> None:
        self.rest, self._reach = rest, reach
        self.slots = lru_cache(maxsize=256)(self._slots)
        # The attributes of composite parts are compared only if one of this route's attributes changes them.
        self._part_attributes = sorted(
            {
                name
                for attribute in attributes
                for segment in attribute.segments
                for before, after in zip(segment.step.start, segment.step.end, strict=True)
                for name, value in after.attributes.items()
                if after.parts and name not in parts.MEASURED_ATTRIBUTES and value != before.attributes.get(name)
            }
        )
        self._rest_features = PartFeatures.of(rest, self._part_attributes)
        sampled = {attribute: self._sampled(attribute) for attribute in attributes}
        self.moving = {
            attribute: np.any([segment.step.moved for segment in attribute.segments], axis=0)
            for attribute in attributes
        }
        sources: dict[Attribute, tuple[Attribute, Array]] = {}
        free: list[Attribute] = []
        # Longer and earlier attributes are kept as free first. One whose frames all lie on a free one is redundant.
        for attribute in sorted(attributes, key=lambda entry: -entry.length * 0.9 ** attributes.index(entry)):
            apart = ((other, self._frame_misfits(sampled[other], sampled[attribute])) for other in free)
            if near := next((pair for pair in apart if pair[1].min(axis=0).max() < _REDUNDANT_MISFIT), None):
                sources[attribute] = near[0], attribute.values[near[1].argmin(axis=1)]
            else:
                free.append(attribute)
        self.free = sorted(free, key=lambda attribute: (attribute.verb, self.moving[attribute].sum()))
        self.redundant = [
            RedundantAttribute(attribute, self.free.index(source), values)
            for attribute, (source, values) in sources.items()
        ]
        self._changes = [self._changes_of(attribute, sampled[attribute]) for attribute in self.free]
        self._covers = [self._cover(sampled[attribute]) for attribute in self.free]
        self._penalties = np.array([min((_MIN_VALUE * attribute.length) ** 2, _MAX_PENALTY) for attribute in self.free])
        self.at_rest: Choice = (0,) * len(self.free)

    @property
    def attributes(self) -> list[Attribute]:
        return [*self.free, *(copy.attribute for copy in self.redundant)]

    def forms(self) -> list[Choice]:
        """Returns the choices from which hypotheses start, such that every arrangement is close to one.

        If there are too many combinations, it returns those that vary one attribute alone, and a fixed random sample.
        """
        if math.prod(map(len, self._covers)) <= _MAX_FORMS:
            return list(product(*self._covers))
        alone = [
            (*self.at_rest[:index], frame, *self.at_rest[index + 1 :])
            for index, cover in enumerate(self._covers)
            for frame in cover
        ]
        rng = np.random.default_rng(0)
        mixed = zip(*(rng.choice(cover, _MAX_FORMS).tolist() for cover in self._covers), strict=True)
        return list(dict.fromkeys((*alone, *mixed)))[: max(_MAX_FORMS, len(alone))]

    def values(self, choice: Choice) -> dict[str, float]:
        """Returns every attribute's value at this choice, by name."""
        found = {
            attribute.name: float(attribute.values[frame]) for attribute, frame in zip(self.free, choice, strict=True)
        }
        return found | {copy.attribute.name: float(copy.values[choice[copy.source]]) for copy in self.redundant}

    def decode(self, choice: Choice, values: Mapping[str, float] | None = None) -> KeyFrame:
        """Returns the parts at this choice: the decoder g. `values` overrule the choice for those attributes."""
        values = values or {}
        frames = [attribute.frames[frame] for attribute, frame in zip(self.free, choice, strict=True)]
        for index, attribute in (*((copy.source, copy.attribute) for copy in self.redundant), *enumerate(self.free)):
            if attribute.name in values:
                frames[index] = attribute.at(values[attribute.name])
        key = self.rest.items
        for frame in frames:
            key = tuple(map(morphed, key, self.rest.items, frame.key, frame.swings.tolist()))
        return KeyFrame(key, sum((frame.swings for frame in frames), np.zeros(len(key))))

    def search(self, choice: Choice, table: Parts, origin: complex, similarity: complex) -> Choice:
        """Returns a choice that puts as many slots as it can on observed parts, at a fixed pose.

        It varies each attribute once. Unlike `encode`, it needs no pairing of slots with rows.
        """
        near = np.flatnonzero(np.abs(table.centres - origin) < 4 * self._reach * abs(similarity))
        seen = PartFeatures.of(table, self._part_attributes).take(near)
        other_symbol = self.rest.symbols[:, None] != table.symbols[near]
        for index in reversed(range(len(choice))):
            choices = self._varied(choice, (index,))
            expected = self._features_at(choices).take(np.s_[:, :, None])
            found = misfits(expected, seen, self.rest.tolerances[:, None], origin, similarity)[..., : Aspect.LOOK].sum(
                axis=-1
            )
            costs = (
                np.minimum(found + 2 * other_symbol, _UNMATCHED_MISFIT)
                .min(axis=2, initial=_UNMATCHED_MISFIT)
                .sum(axis=1)
            )
            # Keep the present frame unless another is clearly better.
            costs[choice[index]] -= 0.5
            choice = tuple(choices[costs.argmin()].tolist())
        return choice

    def encode(
        self, choice: Choice, slots: Array, table: Parts, rows: Array, similarity: complex
    ) -> tuple[Choice, complex, complex]:
        """Returns the choice, origin and similarity that best explain these rows in these slots: the encoder γ.

        It is a coordinate descent over the attributes' frames. Two attributes that move the same part can compensate
        for each other, so they are also varied together.
        """
        seen = PartFeatures.of(table, self._part_attributes).take(rows)
        tolerances = self.rest.tolerances[slots]
        settled = 0
        moving = [self.moving[attribute][slots] for attribute in self.free]
        shown = [index for index in reversed(range(len(choice))) if moving[index].any()]
        pairs = [(a, b) for a, b in combinations(shown, 2) if (moving[a] & moving[b]).any()]
        groups = [*((index,) for index in shown), *pairs] or [()]
        for varied in groups * _MAX_SWEEPS:
            choices = self._varied(choice, varied)
            expected = self._features_at(choices).take(np.s_[:, slots])
            origins, similarities = fitted(expected, seen, tolerances, similarity)
            costs = np.log1p(misfits(expected, seen, tolerances, origins, similarities)).sum(axis=(1, 2))
            best = int((costs + (choices > 0) @ self._penalties).argmin())
            settled = settled + 1 if choices[best].tolist() == list(choice) else 1
            choice, origin, similarity = tuple(choices[best].tolist()), origins[best, 0], similarities[best, 0]
            if settled == len(groups):
                break
        return choice, complex(origin), complex(similarity)

    def _slots(self, choice: Choice) -> Slots:
        return Slots.within(self.decode(choice).key, self._reach) if any(choice) else self.rest

    def _varied(self, choice: Choice, indices: tuple[int, ...]) -> Array:
        """Returns (B, attributes) choices, with every frame of one attribute or the nearby frames of two."""
        frames = [np.arange(len(self.free[index].frames)) for index in indices]
        if len(indices) > 1:
            frames = [
                numbers[np.abs(numbers - choice[index]) <= _NEARBY_FRAMES]
                for numbers, index in zip(frames, indices, strict=True)
            ]
        choices = np.tile(choice, (math.prod(map(len, frames)), 1))
        for index, grid in zip(indices, np.meshgrid(*frames), strict=True):
            choices[:, index] = grid.ravel()
        return choices

    def _features_at(self, choices: Array) -> PartFeatures:
        """Returns the (B, slots) features of the parts at B choices, without building instances."""
        (centres, sizes, shapes, traits), turns = self._rest_features, np.ones(1)
        for changes, frames in zip(self._changes, choices.T, strict=True):
            change = _Changes(*(column[frames] for column in changes))
            centres, turns, sizes = change.spins * centres + change.offsets, turns * change.turns, sizes * change.growth
            shapes, traits = shapes + change.shapes, traits + change.traits
        return PartFeatures(centres, sizes, parts.turned(shapes, turns), traits)

    def _sampled(self, attribute: Attribute) -> PartFeatures:
        """Returns the (frames, slots) features of the parts in each of an attribute's frames."""
        items = [part for frame in attribute.frames for part in frame.key]
        distinct = {id(part): part for part in items}
        rows = {number: row for row, number in enumerate(distinct)}
        index = np.reshape([rows[id(part)] for part in items], (len(attribute.frames), -1))
        return PartFeatures.of(Parts.of(list(distinct.values())), self._part_attributes).take(index)

    def _changes_of(self, attribute: Attribute, sampled: PartFeatures) -> _Changes:
        rest, spins = self._rest_features, np.exp(1j * np.array([frame.swings for frame in attribute.frames]))
        angles = np.array([[part.angle for part in frame.key] for frame in attribute.frames])
        turns = np.exp(1j * (angles - angles[0]))
        shapes = parts.turned(sampled.signatures, turns.conj()) - rest.signatures
        offsets = sampled.centres - spins * rest.centres
        return _Changes(spins, offsets, turns, sampled.sizes / rest.sizes, shapes, sampled.traits - rest.traits)

    def _frame_misfits(self, first: PartFeatures, second: PartFeatures, look_weight: Array | float = 1.0) -> Array:
        """Returns the worst part's misfit between each frame of `first` and each frame of `second`."""
        found = misfits(first.take(np.s_[:, None]), second, self.rest.tolerances, 0j, 1 + 0j)
        return (found[..., : Aspect.LOOK].sum(axis=-1) + look_weight * found[..., Aspect.LOOK]).max(axis=-1)

    def _cover(self, sampled: PartFeatures) -> list[int]:
        """Picks frames by farthest-point sampling, until every frame is within `_COVER_MISFIT` of a picked one."""
        apart, cover = self._frame_misfits(sampled, sampled, self.rest.colour_weights**2), [0]
        # A hypothesis takes its pose from two centres, which magnifies a small move of parts that lie close together.
        by_pairs = []
        for pair in combinations(np.argsort(-self.rest.sizes, kind="stable")[:3], 2):
            features = sampled.take(np.s_[:, list(pair)])
            baselines = np.diff(features.centres) + 1e-6 * self._reach
            found = misfits(features.take(np.s_[:, None]), features, np.ones(2), 0j, baselines / baselines[:, None])
            usable = np.abs(baselines) > 0.5 * features.sizes[:, :1]
            by_pairs.append(found[..., Aspect.SIZE : Aspect.LOOK].sum(axis=(2, 3)) * usable.T)
        apart = np.maximum(apart, np.min(by_pairs, axis=0) / 2 if by_pairs else 0)
        while (gaps := apart[cover].min(axis=0)).max() > _COVER_MISFIT:
            cover.append(int(gaps.argmax()))
        return cover
