"""Aligns a new example with a route whose parts may have moved or changed, keeping as many as possible in place."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from vividnet_ros.capsules.appearance.look import MATCH
from vividnet_ros.capsules.appearance.look import similarity as look_similarity
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.attributes.interpolation import Step, is_new
from vividnet_ros.capsules.semantic.misfit import Aspect, PartFeatures, fitted, misfits
from vividnet_ros.capsules.semantic.parts import Parts, Slots
from vividnet_ros.capsules.semantic.solids.comparison import solids_alike
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array

# The maximum of guessed poses × slots × rows that are compared at once, which bounds time and memory.
_MAX_COMPARISONS = 300_000
# The maximum number of guesses that are refined. Symmetric parts give many equally good ones, but each takes time.
_MAX_REFINED = 14
# Poses are guessed from this many of the largest slots, since the number of their pairs grows quadratically.
_MAX_ANCHOR_SLOTS = 6
# The cap on the cost of a part that has left its place. Without it, one part that went far would outweigh the parts
# that stayed.
_MAX_MOVE_COST = 2.5
# The cost of pairing parts of different symbols, which is doubled unless both are built-in primitives. It is above the
# cost of any move, so that a part is sooner taken to have moved than to have changed its symbol.
_OTHER_SYMBOL_COST = 6.0
# Two headings count as the same within this many radians, about 6°, which allows for noise and a slight nudge.
_SAME_HEADING = 0.1
# Taken off the cost of an alignment that keeps the taught heading. An operator usually opens a door without turning its
# frame, so this settles which of the two has moved. It outweighs one more moving part.
_SAME_HEADING_CREDIT = 4.0
# Taken off as well if the composite also lies where it was taught, which is further evidence of the same.
_SAME_PLACE_CREDIT = 1.5
# The summed squared misfit in position, size and shape up to which a part counts as unmoved. It is a little over half a
# tolerance: a lower value takes noise for motion, and a higher one misses small motions.
_STILL_MISFIT = 0.3
# The maximum rounds of pairing and refitting for one guess. It stops a pairing that keeps changing.
_MAX_ROUNDS = 5
# Refitting stops once the pose changes by less than this share of the size, which is far below any tolerance.
_CONVERGED = 0.002


@dataclass(frozen=True)
class Alignment:
    """A pairing of a route's `slots` with an example's `rows`, and the example's pose.

    It is `complete` if every part on both sides has a partner of the same symbol. `shape_misfits` is each pair's misfit
    in shape regardless of heading, and `still` marks the pairs that have not moved. `style_cost` is the part of `cost`
    that comes from size, shape and look, and which no motion can explain.
    """

    slots: Array
    rows: Array
    origin: complex
    similarity: complex
    misfits: Array  # (pairs, Aspect)
    shape_misfits: Array
    still: Array
    cost: float
    style_cost: float
    complete: bool

    def key(self, items: Sequence[Instance]) -> tuple[Instance, ...]:
        """Returns the paired instances in the order of the slots, moved into the route's own frame."""
        return tuple(
            items[row].moved(
                (items[row].centre - self.origin) / self.similarity,
                -cmath.phase(self.similarity),
                1 / abs(self.similarity),
            )
            for row in self.rows
        )

    def within(self, tolerance: float, scaled: bool) -> bool:
        """Returns whether it is complete, and no part differs by more than this share of the usual tolerances.

        Light varies, so colour may differ twice as much. With `scaled`, the overall size counts too.
        """
        size = abs(math.log(abs(self.similarity))) / parts.LOG_SIZE_TOLERANCE / 2 if scaled else 0
        return self.complete and max(size**2, (self.misfits * (1, 1, 1, 0.25)).max()) < tolerance**2


def align(expected: Slots, table: Parts, earlier: Sequence[Step] = (), taught_centre: complex = cmath.inf) -> Alignment:
    """Returns the best alignment of the observed parts with a route's slots.

    A symmetric part fits in several ways, and any part might be the one that stayed. So among complete alignments, the
    one that implies the simplest motion wins.

    `earlier` are the steps to other examples of the same attribute, whose direction this example is likely to share.
    `taught_centre` is where in the picture the route was taught.
    """
    # The slots that none of the earlier examples moved. Moving one of them costs more.
    steady = ~np.any([step.moved for step in earlier] or [np.ones(len(expected.items))], axis=0)
    found = sorted(_refined_alignments(expected, table, steady), key=lambda alignment: alignment.cost)
    if not found[0].complete or found[0].still.all():
        return found[0]

    move_costs = 0.3 + 2 * steady + expected.sizes**2 / (expected.sizes**2).sum()

    def motion_cost(alignment: Alignment) -> float:
        step = Step(expected.items, alignment.key(table.items), expected.tolerances)
        shows_heading = any(item.symmetry for item, moved in zip(expected.items, step.moved, strict=True) if not moved)
        same_heading = shows_heading and abs(cmath.phase(alignment.similarity)) < _SAME_HEADING
        cost = step.bodies + step.moved @ move_costs + math.log1p(step.length)
        cost += 2 * (bool(earlier) and is_new(step.vector, [other.vector for other in earlier]))
        implausibility = step.implausibility()
        credit = _SAME_HEADING_CREDIT * same_heading * (1 if step.bodies == 1 and implausibility < 0.25 else 0.45)
        credit += _SAME_PLACE_CREDIT * (
            same_heading and abs(alignment.origin - taught_centre) < expected.tolerances.min()
        )
        return float(cost + 2 * implausibility + alignment.style_cost - credit)

    best = motion_cost(found[0]), found[0]
    for alignment in (alignment for alignment in found[1:] if alignment.complete):
        credit = (_SAME_HEADING_CREDIT + _SAME_PLACE_CREDIT) * (abs(cmath.phase(alignment.similarity)) < _SAME_HEADING)
        # A cheap estimate skips the alignments that are unlikely to win, since building a `Step` is slow.
        if 2 + ~alignment.still @ move_costs + alignment.style_cost - credit < best[0]:
            best = min(best, (motion_cost(alignment), alignment), key=lambda pair: pair[0])
    return best[1]


def _refined_alignments(expected: Slots, table: Parts, steady: Array) -> Iterator[Alignment]:
    """Yields alignments from the best guessed poses, and stops at one in which nothing differs.

    As in iterative closest point, each guess is refined by turns: a Hungarian assignment pairs the parts, and the pose
    is refitted to the pairs that have not moved.
    """
    features, seen = PartFeatures.of(expected), PartFeatures.of(table)
    unlike = (
        parts.difference(np.abs(expected.signatures)[:, None], np.abs(table.signatures)) / parts.SIGNATURE_TOLERANCE
    ) ** 2
    other_symbol = expected.symbols[:, None] != table.symbols
    symbol_costs = (
        other_symbol * _OTHER_SYMBOL_COST * (1 + (np.maximum.outer(expected.symbols, table.symbols) >= FIRST_TAUGHT_ID))
    )

    def costs(origins: Array, similarities: Array) -> tuple[Array, Array, Array]:
        """Returns the (poses, slots, rows) total costs, their style costs, and the misfits by aspect."""
        found = misfits(
            features.take(np.s_[:, None]),
            seen,
            expected.tolerances[:, None],
            origins[:, None, None],
            similarities[:, None, None],
        )
        moved = np.minimum(np.log1p(4 * found[..., : Aspect.LOOK].sum(axis=-1)), _MAX_MOVE_COST) * (1 + steady[:, None])
        style_costs = 0.5 * np.log1p(4 * (found[..., Aspect.SIZE] + found[..., Aspect.LOOK] + unlike))
        return moved + style_costs + 0.05 * np.log1p(found[..., Aspect.PLACE]) + symbol_costs, style_costs, found

    origins, similarities = _guesses(expected, table, unlike + symbol_costs)
    lower_bounds = (
        costs(origins, similarities)[0].min(axis=2 if len(expected.items) <= len(table.items) else 1).sum(axis=1)
    )
    ranked = np.argsort(lower_bounds, kind="stable")
    # Two guesses that keep the taught heading are tried early, however many parts they imply have moved.
    same_heading = ranked[np.abs(np.angle(similarities[ranked])) < _SAME_HEADING]
    places, tried = origins[:, None] + similarities[:, None] * expected.centres, np.zeros(len(lower_bounds), bool)
    guesses = (guess for guess in (ranked[0], *same_heading[:2], *ranked) if not tried[guess])
    for guess in islice(guesses, _MAX_REFINED):
        origin, similarity = origins[[guess]], similarities[[guess]]
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            (cost,), (style_costs,), (found,) = costs(origin, similarity)
            slots, rows = best_pairs(cost)
            off = found[slots, rows, : Aspect.LOOK].sum(axis=1)
            still = off <= max(_STILL_MISFIT, 1.5 * off.min())
            pairs = features.take(np.s_[None, slots[still]]), seen.take(rows[still])
            (new_origin,), (new,) = fitted(*pairs, expected.tolerances[slots[still]], complex(similarity[0]))
            if (
                not rounds_left
                or abs(new / similarity - 1) + abs((new_origin - origin) / new) / expected.sizes.max() < _CONVERGED
            ):
                break
            origin, similarity = new_origin, new
        # Guesses close to the refined pose would only lead to it again.
        near = (
            np.abs(places - origin - similarity * expected.centres) < 0.5 * np.abs(similarity) * expected.tolerances
        ).all(axis=1)
        tried |= near & (np.abs(similarities / similarity - 1) < _SAME_HEADING)
        tried[guess] = True
        complete = len(expected.items) == len(table.items) and not other_symbol[slots, rows].any()
        yield Alignment(
            slots, rows, complex(origin[0]), complex(similarity[0]), found[slots, rows], unlike[slots, rows],
            off <= _STILL_MISFIT, float(cost[slots, rows].sum()), float(style_costs[slots, rows].sum()), complete,
        )  # fmt: skip
        if complete and found[slots, rows].sum(axis=1).max() < _STILL_MISFIT:
            return


def _guesses(expected: Slots, table: Parts, unlike: Array) -> tuple[Array, Array]:
    """Returns origins and similarities that put one or two of the largest slots on similar parts, best first."""
    largest = np.argsort(-expected.sizes, kind="stable")[:_MAX_ANCHOR_SLOTS]
    slot, row = (grid.ravel() for grid in np.meshgrid(largest, np.arange(len(table.items)), indexing="ij"))
    scales, costs = table.sizes[row] / expected.sizes[slot], unlike[slot, row]
    lone, turns, _ = parts.best_turns(expected.signatures[slot], table.signatures[row])
    a, b = np.nonzero((slot[:, None] < slot) & (row[:, None] != row))
    baselines = expected.centres[slot[b]] - expected.centres[slot[a]]
    a, b, baselines = (column[np.abs(baselines) > expected.tolerances[slot[a]]] for column in (a, b, baselines))
    by_pairs = (table.centres[row[b]] - table.centres[row[a]]) / baselines + 1e-9
    stretch = sum((np.log(np.abs(by_pairs) / scales[end]) / parts.LOG_SIZE_TOLERANCE) ** 2 for end in (a, b))
    # The guesses, in order: shifted only, shifted and scaled, also rotated to match one part, and fixed by two parts.
    every = np.arange(len(slot))
    pair = np.concatenate((every, every, lone, a))
    similarities = np.concatenate((np.ones(len(slot)), scales, scales[lone] * turns, by_pairs))
    costs = np.concatenate((costs, costs, costs[lone], (costs[a] + costs[b] + stretch) / 2))
    kept = np.argsort(costs, kind="stable")[: max(_MAX_COMPARISONS // unlike.size, _MAX_REFINED)]
    pair, similarities = pair[kept], similarities[kept]
    return table.centres[row[pair]] - similarities * expected.centres[slot[pair]], similarities


def alike(first: Sequence[Instance], second: Sequence[Instance], tolerance: float, scaled: bool = True) -> bool:
    """Returns whether two sets of instances have the same primitives in the same arrangement, at any pose.

    `tolerance` is a share of the usual tolerances. With `scaled`, the overall size must match too, as it always must
    for solids. Two single primitives that have looks are compared by those.
    """
    expected, seen = ([leaf for item in items for leaf in item.leaves()] for items in (first, second))
    if len(expected) == len(seen) == 1 and expected[0].look and seen[0].look:
        return 1 - look_similarity(expected[0].look, seen[0].look) < (1 - MATCH) * tolerance**2 + 1e-5
    if any(solid := [leaf.solid for leaf in (*expected, *seen)]):
        return all(solid) and solids_alike(expected, seen, tolerance)
    if sorted(leaf.symbol_id for leaf in expected) != sorted(leaf.symbol_id for leaf in seen):
        return False
    centre = geometry.box(expected)[0]
    slots = Slots.within(expected, float(np.abs(geometry.corners(expected) - centre).max()))
    return align(slots, Parts.of(seen)).within(tolerance, scaled)
