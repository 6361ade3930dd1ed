"""Pairs an example's parts with a route's when they differ, keeping as many as it can in their places."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.attributes.interpolation import Step, is_new
from vividnet_ros.capsules.semantic.misfit import Aspect, PartFeatures, fitted, misfits
from vividnet_ros.capsules.semantic.parts import Parts, Slots
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array

_MOST_COMPARISONS, _FINALISTS, _LARGEST = 300_000, 14, 6
# A part that has left its place costs this much, however far it went.
_MOVED = 2.5
_OTHER_SYMBOL = 6.0
# An operator mostly opens a door where it stands. That settles which of two parts has moved.
_SAME_HEADING, _IN_PLACE_CREDIT, _AT_HOME_CREDIT = 0.1, 4.0, 1.5
_STILL = 0.3
_ROUNDS, _SETTLED = 5, 0.002


@dataclass(frozen=True)
class Alignment:
    """`slots` are paired with `rows`. It is `complete` if every part of both has a partner of its own symbol.

    `unlike` is each pair's misfit in shape, whatever its heading, and `still` marks the pairs that have
    kept their places. `restyling` is the share of the `cost` that no motion explains.
    """

    slots: Array
    rows: Array
    origin: complex
    similarity: complex
    misfits: Array  # (pairs, Aspect)
    unlike: Array
    still: Array
    cost: float
    restyling: float
    complete: bool

    def key(self, items: Sequence[Instance]) -> tuple[Instance, ...]:
        """The paired parts in the route's own frame."""
        return tuple(
            items[row].moved(
                (items[row].centre - self.origin) / self.similarity,
                -cmath.phase(self.similarity),
                1 / abs(self.similarity),
            )
            for row in self.rows
        )

    def within(self, tolerance: float, scaled: bool) -> bool:
        """Whether no part differs by more than this share of a window. Light varies, so colour gets twice that."""
        size = abs(math.log(abs(self.similarity))) / parts.LOG_SIZE / 2 if scaled else 0
        return self.complete and max(size**2, (self.misfits * (1, 1, 1, 0.25)).max()) < tolerance**2


def align(own: Slots, table: Parts, earlier: Sequence[Step] = (), home: complex = cmath.inf) -> Alignment:
    """`earlier` are the steps to other examples of the same attribute, which this one is likely to follow.
    `home` is where in the picture the route was taught.

    A symmetric part fits in several ways, and any part might be the one that stayed. So where all parts
    have partners, the alignment wins that takes the simplest motion.
    """
    steady = ~np.any([step.moved for step in earlier] or [np.ones(len(own.items))], axis=0)
    found = sorted(_finalists(own, table, steady), key=lambda alignment: alignment.cost)
    if not found[0].complete or found[0].still.all():
        return found[0]

    prices = 0.3 + 2 * steady + own.sizes**2 / (own.sizes**2).sum()

    def effort(alignment: Alignment) -> float:
        step = Step(own.items, alignment.key(table.items), own.room)
        headed = any(item.symmetry for item, moved in zip(own.items, step.moved, strict=True) if not moved)
        in_place = headed and abs(cmath.phase(alignment.similarity)) < _SAME_HEADING
        moves = step.bodies + step.moved @ prices + math.log1p(step.length)
        moves += 2 * (bool(earlier) and is_new(step.vector, [own.vector for own in earlier]))
        awkwardness = step.awkwardness()
        credit = _IN_PLACE_CREDIT * in_place * (1 if step.bodies == 1 and awkwardness < 0.25 else 0.45)
        credit += _AT_HOME_CREDIT * (in_place and abs(alignment.origin - home) < own.room.min())
        return float(moves + 2 * awkwardness + alignment.restyling - credit)

    best = effort(found[0]), found[0]
    for alignment in (alignment for alignment in found[1:] if alignment.complete):
        credit = (_IN_PLACE_CREDIT + _AT_HOME_CREDIT) * (abs(cmath.phase(alignment.similarity)) < _SAME_HEADING)
        if 2 + ~alignment.still @ prices + alignment.restyling - credit < best[0]:
            best = min(best, (effort(alignment), alignment), key=lambda pair: pair[0])
    return best[1]


def _finalists(own: Slots, table: Parts, steady: Array) -> Iterator[Alignment]:
    expected, seen = PartFeatures.of(own), PartFeatures.of(table)
    unlike = (parts.difference(np.abs(own.signatures)[:, None], np.abs(table.signatures)) / parts.SIGNATURE) ** 2
    other = own.symbols[:, None] != table.symbols
    strange = other * _OTHER_SYMBOL * (1 + (np.maximum.outer(own.symbols, table.symbols) >= FIRST_TAUGHT_ID))

    def costs(origins: Array, similarities: Array) -> tuple[Array, Array, Array]:
        found = misfits(
            expected.take(np.s_[:, None]), seen, own.room[:, None], origins[:, None, None], similarities[:, None, None]
        )
        moved = np.minimum(np.log1p(4 * found[..., : Aspect.LOOK].sum(axis=-1)), _MOVED) * (1 + steady[:, None])
        restyled = 0.5 * np.log1p(4 * (found[..., Aspect.SIZE] + found[..., Aspect.LOOK] + unlike))
        return moved + restyled + 0.05 * np.log1p(found[..., Aspect.PLACE]) + strange, restyled, found

    origins, similarities = _guesses(own, table, unlike + strange)
    hopes = costs(origins, similarities)[0].min(axis=2 if len(own.items) <= len(table.items) else 1).sum(axis=1)
    ranked = np.argsort(hopes, kind="stable")
    # Those that keep the taught heading get their turn, however many parts they take to have moved.
    in_place = ranked[np.abs(np.angle(similarities[ranked])) < _SAME_HEADING]
    places, tried = origins[:, None] + similarities[:, None] * own.centres, np.zeros(len(hopes), bool)
    guesses = (guess for guess in (ranked[0], *in_place[:2], *ranked) if not tried[guess])
    for guess in islice(guesses, _FINALISTS):
        origin, similarity = origins[[guess]], similarities[[guess]]
        for left in reversed(range(_ROUNDS)):
            (cost,), (restyled,), (found,) = costs(origin, similarity)
            slots, rows = linear_sum_assignment(cost)
            off = found[slots, rows, : Aspect.LOOK].sum(axis=1)
            still = off <= max(_STILL, 1.5 * off.min())
            pairs = expected.take(np.s_[None, slots[still]]), seen.take(rows[still])
            (new_origin,), (new,) = fitted(*pairs, own.room[slots[still]], complex(similarity[0]))
            if not left or abs(new / similarity - 1) + abs((new_origin - origin) / new) / own.sizes.max() < _SETTLED:
                break
            origin, similarity = new_origin, new
        near = (np.abs(places - origin - similarity * own.centres) < 0.5 * np.abs(similarity) * own.room).all(axis=1)
        tried |= near & (np.abs(similarities / similarity - 1) < _SAME_HEADING)
        tried[guess] = True
        complete = len(own.items) == len(table.items) and not other[slots, rows].any()
        yield Alignment(
            slots, rows, complex(origin[0]), complex(similarity[0]), found[slots, rows], unlike[slots, rows],
            off <= _STILL, float(cost[slots, rows].sum()), float(restyled[slots, rows].sum()), complete,
        )  # fmt: skip
        if complete and found[slots, rows].sum(axis=1).max() < _STILL:
            return


def _guesses(own: Slots, table: Parts, unlike: Array) -> tuple[Array, Array]:
    """Poses that put one of the larger slots, or two, on parts like them."""
    largest = np.argsort(-own.sizes, kind="stable")[:_LARGEST]
    slot, row = (grid.ravel() for grid in np.meshgrid(largest, np.arange(len(table.items)), indexing="ij"))
    scales, doubts = table.sizes[row] / own.sizes[slot], unlike[slot, row]
    lone, turns, _ = parts.best_turns(own.signatures[slot], table.signatures[row])
    a, b = np.nonzero((slot[:, None] < slot) & (row[:, None] != row))
    baselines = own.centres[slot[b]] - own.centres[slot[a]]
    a, b, baselines = (column[np.abs(baselines) > own.room[slot[a]]] for column in (a, b, baselines))
    by_pairs = (table.centres[row[b]] - table.centres[row[a]]) / baselines + 1e-9
    stretch = sum((np.log(np.abs(by_pairs) / scales[end]) / parts.LOG_SIZE) ** 2 for end in (a, b))
    every = np.arange(len(slot))
    pair = np.concatenate((every, every, lone, a))
    similarities = np.concatenate((np.ones(len(slot)), scales, scales[lone] * turns, by_pairs))
    doubts = np.concatenate((doubts, doubts, doubts[lone], (doubts[a] + doubts[b] + stretch) / 2))
    kept = np.argsort(doubts, kind="stable")[: max(_MOST_COMPARISONS // unlike.size, _FINALISTS)]
    pair, similarities = pair[kept], similarities[kept]
    return table.centres[row[pair]] - similarities * own.centres[slot[pair]], similarities


def alike(first: Sequence[Instance], second: Sequence[Instance], tolerance: float, scaled: bool = True) -> bool:
    """Whether two sets of parts are drawn the same, wherever they lie. With `scaled`, their size counts too."""
    own, seen = ([leaf for item in items for leaf in item.leaves()] for items in (first, second))
    if sorted(leaf.symbol_id for leaf in own) != sorted(leaf.symbol_id for leaf in seen):
        return False
    centre = geometry.box(own)[0]
    slots = Slots.within(own, float(np.abs(geometry.corners(own) - centre).max()))
    return align(slots, Parts.of(seen)).within(tolerance, scaled)
