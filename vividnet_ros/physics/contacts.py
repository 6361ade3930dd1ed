"""Distances and normals between bodies (6.2), from their own outlines.

Every contact is between a probe, which is a corner or a whole disc, and a face, which is a side, a
disc or the inside of a ring.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.bodies import Bodies, inner_outline, rounded
from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.polygons import Array

# Things that overlap by more than this share of the thinner one lie on each other, and do not collide.
_STACKED = 0.25
# A corner may push a little past its own sides' normals, in radians, as it does once it has sunk in.
_CONE_SLACK = 0.35

_PROBE = np.dtype([("body", int), ("place", complex), ("radius", float), ("heading", complex), ("cone", float)])
# A round face has no length, and a ring's inside has the sign -1. A probe deeper than `depth` is on the far side.
_FACE = np.dtype(
    [
        ("body", int),
        ("start", complex),
        ("along", complex),
        ("length", float),
        ("radius", float),
        ("sign", float),
        ("depth", float),
    ]
)


class Contacts(NamedTuple):
    """Candidate contacts. Normals point from the sender, which owns the face, to the receiver."""

    bodies: Array  # (N, 2) sender, receiver
    arms: Array  # (N, 2)
    normals: Array
    gaps: Array
    firm: Array  # False where a corner is only passing another, and must be watched but not pushed

    def take(self, chosen: Array) -> "Contacts":
        return Contacts(*(column[chosen] for column in self))

    def velocities(self, bodies: Bodies) -> Array:
        """Of each receiver's surface against its sender's, with the normal as +x."""
        both = bodies.surface_velocity(self.bodies, self.arms)
        return (both[:, 1] - both[:, 0]) * self.normals.conj()


@dataclass(frozen=True)
class _Piece:
    """One primitive of a body, in the body's frame."""

    leaf: Instance
    body: int
    probes: Array
    faces: Array
    ring: Array | None

    @property
    def thickness(self) -> float:
        return _thickness(self.leaf)


def _thickness(leaf: Instance) -> float:
    corners = geometry.outline(leaf)
    return leaf.stroke or 2 * polygons.area(corners) / float(np.abs(polygons.following(corners) - corners).sum())


def _piece(leaf: Instance, body: int, origin: complex) -> _Piece:
    if leaf.symmetry == 0:
        centre, radius = leaf.centre - origin, leaf.size / 2
        ring = (
            np.array([(body, centre, 1, 0, radius - leaf.stroke, -1, 0)], _FACE) if 0 < leaf.stroke < radius else None
        )
        return _Piece(
            leaf,
            body,
            np.array([(body, centre, radius, 1, -2)], _PROBE),
            np.array([(body, centre, 1, 0, radius, 1, 0)], _FACE),
            ring,
        )
    corners, inner = geometry.outline(leaf) - origin, inner_outline(leaf)
    after = polygons.unit(polygons.following(corners) - corners)
    bend = np.angle(after / np.roll(after, 1))
    probes = np.zeros(len(corners), _PROBE)
    probes["body"], probes["place"], probes["heading"] = body, corners, -1j * after * np.exp(-0.5j * bend)
    probes["cone"] = np.cos(bend / 2 + _CONE_SLACK)
    loops = [corners] if inner is None else [corners, inner[::-1] - origin]
    starts = np.concatenate(loops)
    sides = np.concatenate([polygons.following(loop) for loop in loops]) - starts
    faces = np.zeros(len(starts), _FACE)
    faces["body"], faces["start"], faces["along"], faces["length"] = body, starts, polygons.unit(sides), np.abs(sides)
    faces["sign"], faces["depth"] = 1, _thickness(leaf) / 2
    return _Piece(leaf, body, probes[bend > 0], faces, None)


def _crossed(probes: Array, faces: Array) -> tuple[Array, Array]:
    return np.repeat(probes, len(faces)), np.tile(faces, len(probes))


def _rows(a: _Piece, b: _Piece) -> list[tuple[Array, Array]]:
    """The probes and faces that can meet between two pieces, judged from where they start."""
    if geometry.gap(a.leaf, b.leaf) < -_STACKED * min(
        a.leaf.size / 2, b.leaf.size / 2, 2 * a.thickness, 2 * b.thickness
    ):
        return []
    for outer, inner in ((a, b), (b, a)):
        if (
            outer.ring is not None
            and inner.leaf.size < outer.leaf.size
            and abs(inner.leaf.centre - outer.leaf.centre) < outer.ring["radius"][0]
        ):
            return [_crossed(inner.probes, outer.ring)]
    for disc, other in ((a, b), (b, a)):
        if disc.leaf.symmetry == 0:
            return [_crossed(disc.probes, other.faces)]
    return [_crossed(a.probes, b.faces), _crossed(b.probes, a.faces)]


class ContactFinder:
    """`slop` is how deep surfaces may sink before they are pushed apart."""

    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._pieces = [
            _piece(rounded(leaf), index, complex(bodies.start[index]))
            for index, item in enumerate(bodies.items)
            for leaf in item.leaves()
        ]
        self._owners = np.array([piece.body for piece in self._pieces])
        self._centres = np.array([piece.leaf.centre for piece in self._pieces]) - bodies.start[self._owners]
        self._reaches = np.array([geometry.reach(piece.leaf) for piece in self._pieces])
        movable = bodies.inverse_mass[self._owners] > 0
        self._pairs = np.nonzero((self._owners[:, None] < self._owners) & (movable[:, None] | movable))
        self._known: dict[int, list[tuple[Array, Array]]] = {}
        self._near = np.zeros(0, int)
        self._rows: tuple[dict[str, Array], dict[str, Array]] | None = None
        self.slop = 1e-3 * min(piece.leaf.size for piece in self._pieces)

    def __call__(self, horizon: float) -> Contacts | None:
        """The contacts that exist, or that could within `horizon` seconds. None where there can be none."""
        bodies = self._bodies
        headings = np.exp(1j * bodies.turn)
        self._narrow_down(headings, horizon)
        if self._rows is None:
            return None
        probe, face = self._rows
        receiver, sender = probe["body"], face["body"]
        places = bodies.position[receiver] + headings[receiver] * probe["place"]
        along = headings[sender] * face["along"]
        # In the face's frame, which runs along +x and looks towards -y.
        local = (places - bodies.position[sender] - headings[sender] * face["start"]) * along.conj()
        beside = local - local.real.clip(0, face["length"])
        round_face, disc = face["length"] == 0, probe["radius"] > 0
        over = ~round_face & (np.abs(beside.real) <= self.slop)
        normals = np.where(over, -1j, polygons.unit(beside) * face["sign"]) * along
        gaps = np.where(over, -local.imag, face["sign"] * (np.abs(beside) - face["radius"])) - probe["radius"]
        facing = polygons.dot(-normals, headings[receiver] * probe["heading"]) > probe["cone"]
        valid = round_face | np.where(over & ~disc, facing & (local.imag < face["depth"]), local.imag <= 0)
        points = places - normals * probe["radius"]
        pairs = np.stack((sender, receiver), axis=1)
        return Contacts(pairs, points[:, None] - bodies.position[pairs], normals, gaps, over | disc | round_face).take(
            valid
        )

    def _narrow_down(self, headings: Array, horizon: float) -> None:
        """Keeps the rows of those pieces whose bounding circles could meet."""
        bodies, (a, b) = self._bodies, self._pairs
        arms = headings[self._owners] * self._centres
        centres = bodies.position[self._owners] + arms
        room = self._reaches + 2 * horizon * np.abs(bodies.surface_velocity(self._owners, arms)) + 10 * self.slop
        near = np.flatnonzero(np.abs(centres[a] - centres[b]) < room[a] + room[b])
        if np.array_equal(near, self._near):
            return
        for pair in near.tolist():
            if pair not in self._known:
                self._known[pair] = _rows(self._pieces[a[pair]], self._pieces[b[pair]])
        rows = [row for pair in near.tolist() for row in self._known[pair]]
        self._near, self._rows = near, None
        if rows:
            probes, faces = (np.concatenate(column) for column in zip(*rows, strict=True))
            self._rows = (_columns(probes), _columns(faces))


def _columns(records: Array) -> dict[str, Array]:
    return {name: records[name].copy() for name in records.dtype.names or ()}
