"""Each region's outline, snapped to the edges of the full-size frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

POINTS = 64
# Places sampled across an edge, from inside to outside, in working pixels.
_STEP = 0.4
_ACROSS = np.arange(-7, 8, dtype=np.float32) * _STEP
_BETWEEN = _ACROSS[1:-1]
# The network is seldom out by more than a working pixel, so a farther edge must be much stronger to win.
_TRUST = np.exp(-0.5 * (_BETWEEN / 1.1) ** 2)
_CROWDED_TRUST = np.exp(-0.5 * ((_BETWEEN + 0.5) / 2.0) ** 2)
# An edge lies at the middle of the part of its slope that is above this share of the steepest.
_SUMMIT = 0.55
# An edge of fewer grey levels than this across the samples is as likely noise.
_FAINT_EDGE = 7.0
# A gap shows where its colour is within this share of the object's contrast from the table's.
_GAP_SHOWS = 0.25


@dataclass(frozen=True)
class Outlines:
    """(R, POINTS) arrays in the frame's pixels, running from +x towards +y."""

    points: Array
    normals: Array  # pointing out
    beyond: Array  # what lies just outside: 0 the table, -1 the frame's border, else a region's label
    evidence: Array  # how clear the edge is in the pixels, 0 to 1
    area: Array  # (R,) inside the outline
    fill: Array  # (R,) share of that area that the region covers
    pixel: float  # the size of a working pixel, and so the network's own precision

    @property
    def free(self) -> Array:
        """Points that are surely the object's own edge, and not that of something over it."""
        return self.beyond == 0


def _trace(regions: Regions, index: int) -> tuple[Array, Array, float, float]:
    """Points and tangents along one region at the working size, the area inside them, and the region's own."""
    left, top, right, bottom = regions.boxes[index].tolist()
    mask = (regions.labels[top:bottom, left:right] == index + 1).view(np.uint8)
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0], key=len)
    simple = cv2.approxPolyDP(contour, 0.9, True)
    corners = np.ascontiguousarray((simple if len(simple) > 2 else contour)[::-1, 0], np.float32).view(np.complex64)[
        :, 0
    ]
    sides = polygons.following(corners) - corners
    lengths = np.abs(sides)
    perimeter = float(lengths.sum())
    area = cv2.contourArea(contour) + 0.45 * perimeter + 1
    # Capping a side's share leaves points for the ends of a long bar.
    shares = np.concatenate(([0], np.minimum(lengths, 16 * area / perimeter).cumsum()))
    places = np.interp((np.arange(POINTS) + 0.5) * (shares[-1] / POINTS), shares, np.arange(len(shares)))
    side = places.astype(np.intp)
    return corners[side] + (places - side) * sides[side], sides[side], area, cv2.countNonZero(mask)


def snap(pyramid: FramePyramid, regions: Regions, apart: bool = False) -> Outlines:
    """The outlines of all the regions, of which there is at least one. Regions that are `apart` hide nothing."""
    traced = [_trace(regions, index) for index in range(len(regions.boxes))]
    rough, tangents, area, covered = (np.array(column) for column in zip(*traced, strict=True))
    pixel = (regions.pixel.real * regions.pixel.imag) ** 0.5
    normals = -1j * polygons.unit(tangents.real * regions.pixel.real + 1j * tangents.imag * regions.pixel.imag)
    # A contour runs through the centres of the outermost pixels.
    rough = regions.to_frame(rough) + normals * (0.5 * pixel)
    own = np.arange(1, len(rough) + 1)[:, None]
    near, far = (regions.label_at(rough + normals * (pixel * reach)) for reach in (0.9, 2.0))
    beyond = np.where((near != 0) & (near != own), near, np.where(far == own, 0, far))
    beyond = np.minimum(beyond, 0) if apart else beyond

    unit = max(pixel, 0.6)
    lines = rough.reshape(-1, 1).astype(np.complex64) + (normals.reshape(-1, 1) * unit).astype(np.complex64) * _ACROSS
    colours = pyramid.sample(lines)
    middle = len(_ACROSS) // 2
    inside, outside = (
        (colours[:, middle - 2] + colours[:, middle - 3]) / 2,
        (colours[:, middle + 3] + colours[:, middle + 4]) / 2,
    )
    # Only a change from the object's colour to its surroundings' counts: not the inside of a thin rim.
    inwards = (inside - outside) / (_length(inside - outside)[:, None] + 1e-6)
    profile = (colours @ inwards[..., None])[..., 0]
    free = beyond == 0
    crowded = np.flatnonzero((beyond > 0) & free.any(axis=1, keepdims=True))
    if len(crowded):
        # Beside a neighbour the network is less exact, so the edge is where the rim's own colour ends.
        rim, table = (
            _typical(side.reshape(*free.shape, 3), free)[crowded // POINTS, None] for side in (inside, outside)
        )
        contrast = _length(rim - table) + 1e-6
        profile[crowded] = -np.minimum(_length(colours[crowded] - rim), contrast)
    slope = profile[:, :-2] - profile[:, 2:]
    trust = np.where(free.reshape(-1, 1), _TRUST, _CROWDED_TRUST)
    peak = (slope * trust).argmax(axis=1)
    strength = slope[np.arange(len(peak)), peak]
    summit = np.maximum(slope - _SUMMIT * strength[:, None], 0) * (
        np.abs(_BETWEEN - _BETWEEN[peak, None]) < 2.5 * _STEP
    )
    offset = summit @ _BETWEEN / (summit.sum(axis=1) + 1e-6)
    evidence = np.clip(strength / _FAINT_EDGE - 0.5, 0, 1).reshape(rough.shape) * (beyond >= 0)
    if len(crowded):
        # A neighbour that leaves a strip of table showing hides nothing.
        after = colours[crowded[:, None], np.minimum(peak[crowded, None] + np.arange(2, 5), len(_ACROSS) - 1)]
        gap_shows = (_length(after - table) < _GAP_SHOWS * contrast).any(axis=1) & (evidence.flat[crowded] == 1)
        beyond.flat[crowded[gap_shows]] = 0
    points = rough + normals * (offset.reshape(rough.shape) * unit * (evidence > 0.3))
    return Outlines(points, normals, beyond, evidence, area * pixel**2, covered / area, pixel)


def _length(colours: Array) -> Array:
    return np.sqrt(np.einsum("...c,...c->...", colours, colours))


def _typical(colours: Array, chosen: Array) -> Array:
    """The median of each region's chosen (R, POINTS, 3) colours."""
    ordered = np.sort(np.where(chosen[..., None], colours, np.inf), axis=1)
    return ordered[np.arange(len(chosen)), chosen.sum(axis=1) // 2]
