"""Joins the solids that are pieces of one object. Geometry cuts a drill or a mug at its creases, and SAM does not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np

from vividnet_ros.capsules.semantic.solids.table import solid_of
from vividnet_ros.capsules.solids.hull import hull_around
from vividnet_ros.perception.segmenting.everyday.proposals import overlap
from vividnet_ros.scene.model import COLOURS, Instance, Sighting
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import HULL
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import vertices_of

# Two solids may be pieces of one object if their gap is under the first number of metres. They have parted at the
# second.
_TOUCHING, _PARTED = 0.012, 0.03
# A box, a cylinder or a sphere that agrees this well is an object. Two such are never joined, so blocks stay blocks.
_REGULAR = 0.7
# A piece lies within one of SAM's masks from this share on, and the pieces must together overlap that mask this well.
_WITHIN, _MIN_OVERLAP = 0.7, 0.6


def doubtful_pairs(leaves: Sequence[Instance]) -> "nx.Graph[int]":
    """Returns the graph of the tracks that touch, and of which at least one is no regular solid."""
    pairs = (pair for pair in combinations(leaves, 2) if not all(map(_is_regular, pair)))
    return nx.Graph((a.track, b.track) for a, b in pairs if _are_within(a, b, _TOUCHING))


def groups_in(objects: Sequence[Array], masks: Mapping[int, Array], doubtful: "nx.Graph[int]") -> list[set[int]]:
    """Returns the sets of tracks that each make one of SAM's `objects`. `masks` has each track's own pixels."""
    found = []
    for whole in objects:
        inside = [track for track, mask in masks.items() if whole[mask].mean() > _WITHIN]
        for group in nx.connected_components(doubtful.subgraph(inside)):
            if len(group) > 1 and overlap(np.any([masks[track] for track in group], axis=0), whole) > _MIN_OVERLAP:
                found.append(set(group))
    return found


class SolidJoiner:
    """Lists each group of pieces as one hull, under the track of the piece that was listed first."""

    def __init__(self) -> None:
        self.groups: dict[int, set[int]] = {}
        self._angles: dict[int, float] = {}

    def join(self, group: set[int]) -> int:
        """Makes these tracks one object, and returns its track."""
        track = next((track for track in self.groups if track in group), min(group))
        self.groups = {
            other: rest for other, tracks in self.groups.items() if (rest := tracks - group) and other != track
        }
        self.groups[track] = group
        return track

    def joined(self, leaves: Sequence[Instance]) -> list[Instance]:
        """Returns the solids, with one hull in place of each group. A piece that has parted from it is listed again."""
        by_track, before, self.groups = {leaf.track: leaf for leaf in leaves}, self.groups, {}
        found = {}
        for track, group in before.items():
            pieces = sorted((by_track[piece] for piece in group if piece in by_track), key=_volume, reverse=True)
            graph = nx.empty_graph(len(pieces))
            graph.add_edges_from(
                (i, j) for i, j in combinations(graph, 2) if _are_within(pieces[i], pieces[j], _PARTED)
            )
            pieces = [pieces[index] for index in sorted(nx.node_connected_component(graph, 0))] if pieces else []
            # If its own piece is the one that has parted, that piece takes the track with it.
            if pieces and (track not in by_track or by_track[track] in pieces):
                found[track] = self._whole(track, pieces)
                self.groups[track] = {piece.track for piece in pieces}
        loose = [leaf for leaf in leaves if not any(leaf.track in group for group in self.groups.values())]
        self._angles = {track: whole.angle for track, whole in found.items()}
        return [*found.values(), *loose]

    def _whole(self, track: int, pieces: Sequence[Instance]) -> Instance:
        """Returns the hull of these pieces, the largest of which comes first and gives it its axes and its motion."""
        main, seen = pieces[0], [piece for piece in pieces if piece.sighting is Sighting.MEASURED]
        if len(pieces) == 1:
            return replace(main, track=track)
        own, points = solid_of(main), np.concatenate([vertices_of(solid_of(piece)) for piece in pieces])
        (x, y, _), *_ = matrix_of(own.orientation).T[np.argsort(np.abs(matrix_of(own.orientation)[2]))]
        x, y = np.array([x, y]) / np.hypot(x, y)
        hull = hull_around(points, np.array([[x, -y, 0], [y, x, 0], [0, 0, 1]]), 0.0005).solid
        velocity = own.velocity + np.cross(own.angular_velocity, np.subtract(hull.position, own.position))
        solid = replace(
            own,
            shape=HULL,
            position=hull.position,
            orientation=hull.orientation,
            size=hull.size,
            vertices=hull.vertices,
            velocity=tuple(velocity.tolist()),
        )
        colour = np.average([piece.colour for piece in pieces], axis=0, weights=list(map(_volume, pieces)))
        attributes = {name: value for piece in pieces for name, value in piece.attributes.items()} | dict(
            zip(COLOURS, colour.tolist(), strict=True)
        )
        attributes["stroke"] = max(pieces, key=_volume).stroke
        item = replace(
            (seen or pieces)[0],
            track=track,
            angle=self._angles.get(track, 0.0),
            attributes=attributes,
            runner_up="",
            runner_up_p=0.0,
            layer=min(piece.layer for piece in pieces),
        )
        return with_solid(item, solid)


def _is_regular(leaf: Instance) -> bool:
    return solid_of(leaf).shape != HULL and leaf.p > _REGULAR


def _volume(leaf: Instance) -> float:
    return float(np.prod(solid_of(leaf).size))


def _are_within(a: Instance, b: Instance, gap: float) -> bool:
    first, second = solid_of(a), solid_of(b)
    reach = (np.linalg.norm(first.size) + np.linalg.norm(second.size)) / 2 + gap
    return bool(np.linalg.norm(np.subtract(first.position, second.position)) < reach and contact.gap(a, b) < gap)
