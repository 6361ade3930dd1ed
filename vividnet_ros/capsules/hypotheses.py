"""Guesses at where routes might be, grown from pairs of parts instead of from permutations (4.3.4)."""

import cmath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules import parts
from vividnet_ros.capsules.knowledge import FIRST_TAUGHT_ID
from vividnet_ros.capsules.parts import Parts
from vividnet_ros.capsules.route import Route
from vividnet_ros.scene.polygons import HARMONICS, Array

_NEIGHBOURS = 24
# One part has no arrangement to be known by, so its size may not stray far from the taught one.
_LONE_LOG_SIZE = 0.45
_TURNS = np.exp(2j * np.pi * np.arange(360) / 360)


class Hypothesis(NamedTuple):
    misfit: float
    route: Route
    origin: complex
    similarity: complex
    rows: tuple[int, ...]


class Proposer:
    """The anchors of many routes in one table, so that a frame's cost barely grows with their number."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._slots = Parts.joined([route.slots for route in routes])
        self._owners = [route for route in routes for _ in route.slots.items]
        pairs, lone, start = [], [], 0
        for route in routes:
            anchors = route.anchors()
            pairs += [(start + a, start + b) for a, b in anchors]
            if not anchors:
                lone.append(start + int(np.abs(route.slots.signatures).sum(axis=1).argmax()))
            start += len(route.slots.items)
        self._pairs, self._lone = np.array(pairs, int).reshape(-1, 2).T, np.array(lone, int)

    def __call__(self, table: Parts) -> list[Hypothesis]:
        """The most promising first."""
        own = self._slots
        alike = (own.symbols[:, None] == table.symbols) | (
            np.maximum.outer(own.symbols, table.symbols) < FIRST_TAUGHT_ID
        )
        # How strong each harmonic is does not change with pose, so it rules most parts out before any pose is tried.
        alike &= parts.difference(np.abs(own.signatures)[:, None], np.abs(table.signatures)) < 0.6 * parts.SIGNATURE
        return sorted((*self._from_pairs(table, alike), *self._from_lone(table, alike)), key=lambda guess: guess.misfit)

    def _from_pairs(self, table: Parts, alike: Array) -> Iterator[Hypothesis]:
        own, (a, b) = self._slots, self._pairs
        nearest = np.abs(table.centres[:, None] - table.centres).argsort(axis=1)[:, 1 : _NEIGHBOURS + 1]
        i, j = np.repeat(np.arange(len(nearest)), nearest.shape[1]), nearest.ravel()
        span, seen_span = own.centres[b] - own.centres[a], table.centres[j] - table.centres[i]
        seen_ratio = np.log(np.abs(seen_span) / table.sizes[i] + 1e-9).astype(np.float32)
        misfit = np.abs(np.log(np.abs(span) / own.sizes[a]).astype(np.float32)[:, None] - seen_ratio)
        anchor, pair = np.nonzero((misfit < parts.LOG_SIZE) & alike[a][:, i] & alike[b][:, j])
        a, b, i, j, similarity = a[anchor], b[anchor], i[pair], j[pair], seen_span[pair] / span[anchor]
        total = np.zeros(len(a))
        for slot, row in ((a, i), (b, j)):
            total += (np.log(np.abs(similarity) * own.sizes[slot] / table.sizes[row]) / parts.LOG_SIZE) ** 2
            total += (
                parts.difference(parts.turned(own.signatures[slot], similarity), table.signatures[row])
                / parts.SIGNATURE
            ) ** 2
        origin = table.centres[i] - similarity * own.centres[a]
        for k in np.flatnonzero(total < 1.5).tolist():
            yield Hypothesis(
                total[k], self._owners[a[k]], complex(origin[k]), complex(similarity[k]), (int(i[k]), int(j[k]))
            )

    def _from_lone(self, table: Parts, alike: Array) -> Iterator[Hypothesis]:
        own, lone = self._slots, self._lone
        scales = table.sizes / own.sizes[lone, None]
        misfit = parts.difference(own.colours[lone, None], table.colours) / parts.COLOUR
        for anchor, row in np.argwhere(
            alike[lone] & (misfit < 1.2) & (np.abs(np.log(scales)) < _LONE_LOG_SIZE)
        ).tolist():
            slot = lone[anchor]
            match = (_TURNS[:, None] ** HARMONICS @ (own.signatures[slot] * table.signatures[row].conj())).real
            round_part = own.items[slot].symmetry == 0
            turn = cmath.rect(1, table.items[row].angle) if round_part else _TURNS[match.argmax()]
            similarity = complex(scales[anchor, row] * turn)
            origin = complex(table.centres[row] - similarity * own.centres[slot])
            yield Hypothesis(misfit[anchor, row], self._owners[slot], origin, similarity, (row,))
