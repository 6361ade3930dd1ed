"""Traces each region's outline, and snaps it to the edges of the full-size frame with sub-pixel precision."""

from dataclasses import dataclass

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The number of points on every outline. A fixed number lets all outlines be fitted in one batch. This many leave enough
# on each side of a partly hidden shape, and the cost of the fits grows with it.
POINTS = 64
# The spacing of the samples across an edge, in working pixels. It is under a half to resolve the edge's slope.
_SAMPLE_STEP = 0.4
# The samples' offsets along the normal, from inside to outside, in working pixels. They reach almost 3 each way, which
# covers the network's error and the edge's blur.
_SAMPLE_OFFSETS = np.arange(-7, 8, dtype=np.float32) * _SAMPLE_STEP
# The offsets at which a central difference gives the slope.
_SLOPE_OFFSETS = _SAMPLE_OFFSETS[1:-1]
# A Gaussian prior on the edge's offset. The network is seldom out by more than a working pixel, so a farther edge must
# be much stronger to be chosen.
_EDGE_PRIOR = np.exp(-0.5 * (_SLOPE_OFFSETS / 1.1) ** 2)
# The prior beside another object or the border. The network is less exact there, so it is wider, and leans inwards.
_CROWDED_EDGE_PRIOR = np.exp(-0.5 * ((_SLOPE_OFFSETS + 0.5) / 2.0) ** 2)
# An edge lies at the centroid of the slope that is above this share of the steepest. A higher value leaves too few
# samples to interpolate between, and a lower one lets a shadow beside the edge pull on it.
_PEAK_SHARE = 0.55
# An edge whose steepest slope is this many grey levels over two sample steps is as likely noise, and has evidence 0.5.
# A higher value loses objects of low contrast, and a lower one snaps to the table's grain.
_FAINT_EDGE_LEVELS = 7.0
# Table shows between two objects if a sample differs from the table's colour by less than this share of the object's
# contrast. It is above 0 because a narrow gap is blurred. A higher value would take faint neighbours for table.
_GAP_COLOUR_SHARE = 0.25


@dataclass(frozen=True)
class Outlines:
    """The outlines of R regions, as (R, POINTS) arrays in frame pixels. Each runs round from +x towards +y."""

    points: Array
    normals: Array  # pointing out
    beyond: Array  # what lies just outside: 0 the table, -1 the frame's border, else a region's label
    evidence: Array  # how clear the edge is in the pixels, 0 to 1
    area: Array  # (R,) inside the outline
    fill: Array  # (R,) share of that area that the region covers
    pixel: float  # the size of a working pixel, and so the network's own precision

    @property
    def free(self) -> Array:
        """A mask of the points that are surely the object's own edge, with bare table just outside them."""
        return self.beyond == 0


def _trace(regions: Regions, index: int) -> tuple[Array, Array, float, float]:
    """Returns a region's outline points, their tangents, the enclosed area and its pixel count, in working pixels."""
    left, top, right, bottom = regions.boxes[index].tolist()
    mask = (regions.labels[top:bottom, left:right] == index + 1).view(np.uint8)
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0], key=len)
    simple = cv2.approxPolyDP(contour, 0.9, True)
    corners = np.ascontiguousarray((simple if len(simple) > 2 else contour)[::-1, 0], np.float32).view(np.complex64)[
        :, 0
    ]
    sides = polygons.next_corners(corners) - corners
    lengths = np.abs(sides)
    perimeter = float(lengths.sum())
    # The contour runs through pixel centres, so the strip of about half a pixel outside it is added.
    area = cv2.contourArea(contour) + 0.45 * perimeter + 1
    # Points are spread by length, but a side's share is capped to leave points for the ends of a long bar.
    shares = np.concatenate(([0], np.minimum(lengths, 16 * area / perimeter).cumsum()))
    places = np.interp((np.arange(POINTS) + 0.5) * (shares[-1] / POINTS), shares, np.arange(len(shares)))
    side = places.astype(np.intp)
    return corners[side] + (places - side) * sides[side], sides[side], area, cv2.countNonZero(mask)


def snap(pyramid: FramePyramid, regions: Regions, apart: bool = False) -> Outlines:
    """Returns the regions' outlines, with each point moved along its normal to the nearest strong edge in the frame.

    There must be at least one region. With `apart`, neighbouring regions are assumed not to hide each other.
    """
    traced = [_trace(regions, index) for index in range(len(regions.boxes))]
    rough, tangents, area, covered = (np.array(column) for column in zip(*traced, strict=True))
    pixel = (regions.pixel.real * regions.pixel.imag) ** 0.5
    normals = -1j * polygons.unit(tangents.real * regions.pixel.real + 1j * tangents.imag * regions.pixel.imag)
    # A contour runs through the centres of the outermost pixels.
    rough = regions.to_frame(rough) + normals * (0.5 * pixel)
    labels = np.arange(1, len(rough) + 1)[:, None]
    # Look just outside each point for a neighbouring region or the border.
    near, far = (regions.label_at(rough + normals * (pixel * reach)) for reach in (0.9, 2.0))
    beyond = np.where((near != 0) & (near != labels), near, np.where(far == labels, 0, far))
    beyond = np.minimum(beyond, 0) if apart else beyond

    unit = max(pixel, 0.6)
    lines = (
        rough.reshape(-1, 1).astype(np.complex64)
        + (normals.reshape(-1, 1) * unit).astype(np.complex64) * _SAMPLE_OFFSETS
    )
    colours = pyramid.sample(lines)
    middle = len(_SAMPLE_OFFSETS) // 2
    inside = (colours[:, middle - 2] + colours[:, middle - 3]) / 2
    outside = (colours[:, middle + 3] + colours[:, middle + 4]) / 2
    # Project on the change from the object's colour to its surroundings', so a thin rim's inner edge is ignored.
    inwards = (inside - outside) / (_length(inside - outside)[:, None] + 1e-6)
    profile = (colours @ inwards[..., None])[..., 0]
    free = beyond == 0
    crowded = np.flatnonzero((beyond > 0) & free.any(axis=1, keepdims=True))
    if len(crowded):
        # Beside a neighbour the network is less exact, so the edge is put where the object's own colour ends.
        rim, table = (
            _median_colour(side.reshape(*free.shape, 3), free)[crowded // POINTS, None] for side in (inside, outside)
        )
        contrast = _length(rim - table) + 1e-6
        profile[crowded] = -np.minimum(_length(colours[crowded] - rim), contrast)
    slope = profile[:, :-2] - profile[:, 2:]
    prior = np.where(free.reshape(-1, 1), _EDGE_PRIOR, _CROWDED_EDGE_PRIOR)
    peak = (slope * prior).argmax(axis=1)
    strength = slope[np.arange(len(peak)), peak]
    peak_weights = np.maximum(slope - _PEAK_SHARE * strength[:, None], 0) * (
        np.abs(_SLOPE_OFFSETS - _SLOPE_OFFSETS[peak, None]) < 2.5 * _SAMPLE_STEP
    )
    offset = peak_weights @ _SLOPE_OFFSETS / (peak_weights.sum(axis=1) + 1e-6)
    evidence = np.clip(strength / _FAINT_EDGE_LEVELS - 0.5, 0, 1).reshape(rough.shape) * (beyond >= 0)
    if len(crowded):
        # Where a strip of table shows before the neighbour, the point is the object's own edge after all.
        after = colours[crowded[:, None], np.minimum(peak[crowded, None] + np.arange(2, 5), len(_SAMPLE_OFFSETS) - 1)]
        gap_shows = (_length(after - table) < _GAP_COLOUR_SHARE * contrast).any(axis=1) & (evidence.flat[crowded] == 1)
        beyond.flat[crowded[gap_shows]] = 0
    points = rough + normals * (offset.reshape(rough.shape) * unit * (evidence > 0.3))
    return Outlines(points, normals, beyond, evidence, area * pixel**2, covered / area, pixel)


def _length(colours: Array) -> Array:
    return np.sqrt(np.einsum("...c,...c->...", colours, colours))


def _median_colour(colours: Array, chosen: Array) -> Array:
    """Returns each region's (R, 3) median over the `chosen` ones of its (R, POINTS, 3) colours."""
    ordered = np.sort(np.where(chosen[..., None], colours, np.inf), axis=1)
    return ordered[np.arange(len(chosen)), chosen.sum(axis=1) // 2]
