"""The points of one object, and the bounds that an encoder fits to them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import HULL, Solid, Vector
from vividnet_ros.scene.spatial.rotations import quaternion_of


@dataclass(frozen=True, eq=False)
class Segment:
    """What a depth camera saw of one object, in metres, with z the height above the surface."""

    points: Array  # (N, 3) samples of its surface, as they were measured
    normals: Array  # (N, 3) their outward unit normals
    silhouette: Array  # (M, 3) points with little noise, which include all those along its outline
    pixel: float  # the width of a pixel at its distance
    noise: float  # the standard deviation of a point
    colour: tuple[float, ...]  # red, green and blue, from 0 to 1
    area: float  # of its silhouette, in square metres at its distance


@dataclass(frozen=True, eq=False)
class Bounds:
    """A solid as the six faces of its bounding box, each of which may be more or less certain.

    The columns of `axes` are its own axes. `faces` is (2, 3): the least and the greatest coordinate along each axis.
    `sigmas` has their standard deviations, and `seen` marks the faces that have points on them.
    """

    shape: str
    axes: Array
    faces: Array
    sigmas: Array = field(default_factory=lambda: np.zeros((2, 3)))
    seen: Array = field(default_factory=lambda: np.zeros((2, 3), bool))
    vertices: tuple[Vector, ...] = ()

    @cached_property
    def size(self) -> Array:
        return self.faces[1] - self.faces[0]

    @cached_property
    def centre(self) -> Array:
        return self.axes @ self.faces.sum(axis=0) / 2

    @property
    def upright(self) -> bool:
        return bool(self.axes[2, 2] > 1 - 1e-12)

    @cached_property
    def solid(self) -> Solid:
        """The solid within these bounds, at rest and with no uncertainty."""
        (x, y, z), (a, b, c) = self.centre.tolist(), self.size.tolist()
        return Solid(self.shape, (x, y, z), quaternion_of(self.axes), (a, b, c), vertices=self.vertices)

    def placed(self, centre: Array, axes: Array, size: Array) -> "Bounds":
        """Returns a copy with this centre, these axes and this size."""
        return replace(self, axes=axes, faces=centre @ axes + np.outer((-0.5, 0.5), size))

    def hull_on(self, axes: Array) -> "Bounds":
        """Returns the hull with the same vertices in space, described along other axes."""
        own = (np.array(self.vertices) * self.size @ self.axes.T + self.centre) @ axes
        return replace(Bounds.around(own, axes), sigmas=self.sigmas)

    @classmethod
    def around(cls, own: Array, axes: Array) -> "Bounds":
        """Returns the hull that has these vertices, which are given along these axes."""
        faces = np.array([own.min(axis=0), own.max(axis=0)])
        vertices = (own - faces.mean(axis=0)) / (faces[1] - faces[0])
        return cls(HULL, axes, faces, vertices=tuple(map(tuple, vertices.tolist())))

    def with_face(self, side: int, axis: int, value: float, sigma: float) -> "Bounds":
        """Returns a copy in which one face has moved. `side` is 0 for the lesser along that axis, or else 1."""
        faces, sigmas = self.faces.copy(), self.sigmas.copy()
        faces[side, axis], sigmas[side, axis] = value, sigma
        return replace(self, faces=faces, sigmas=sigmas)

    def turned(self, turn: Array) -> "Bounds":
        """Returns the same box or cylinder on other axes. `turn` is a rotation that swaps and reverses axes."""
        order, reverse = np.abs(turn).argmax(axis=0), turn.sum(axis=0) < 0
        faces, sigmas, seen = (
            np.where(reverse, values[::-1, order], values[:, order]) for values in (self.faces, self.sigmas, self.seen)
        )
        return Bounds(self.shape, self.axes @ turn, np.where(reverse, -faces, faces), sigmas, seen)
