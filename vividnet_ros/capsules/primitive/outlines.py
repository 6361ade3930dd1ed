"""Traces each region's outline, and snaps it to the edges of the full-size frame with sub-pixel precision."""

from dataclasses import dataclass

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.compiling import compiled, subroutine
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
# The samples are spaced as if a working pixel were at least this many frame pixels, since an enlarged frame's edges are
# no sharper.
_MIN_PIXEL = 0.6
# The first of the two samples that give the object's colour, and of the two for its surroundings'. They are about a
# working pixel from the edge, just past its blur.
_INSIDE, _OUTSIDE = 4, 10
# An outline's median colour is taken over every this-many-th point, which is enough to outvote a shadow on one side.
_RIM_STRIDE = 4
# A sample shows that colour if it differs from it by less than this share of what the surroundings do.
_SAME_COLOUR_SHARE = 0.2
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
# A point moves to its edge only if the evidence is above this. A weaker edge is more likely noise than not.
_MIN_EDGE_EVIDENCE = 0.3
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
    # The contour runs through pixel centres, so the strip of about half a pixel outside it is added.
    area = cv2.contourArea(contour) + 0.45 * cv2.arcLength(polygons.as_pairs(corners), True) + 1
    return *spread(corners, area), area, cv2.countNonZero(mask)


def rough_outlines(regions: Regions) -> tuple[Array, Array, Array, Array]:
    """Returns the regions' outlines as they were cut: the `points`, `normals`, `area` and `fill` of `Outlines`."""
    traced = [_trace(regions, index) for index in range(len(regions.boxes))]
    points, tangents, area, covered = (np.array(column) for column in zip(*traced, strict=True))
    pixel = regions.pixel_side
    normals = -1j * polygons.unit(tangents.real * regions.pixel.real + 1j * tangents.imag * regions.pixel.imag)
    # A contour runs through the centres of the outermost pixels.
    return regions.to_frame(points) + normals * (0.5 * pixel), normals, area * pixel**2, covered / area


def spread(corners: Array, area: float) -> tuple[Array, Array]:
    """Returns `POINTS` points along a polygon of this area, and the side that each lies on, as a vector."""
    sides = polygons.next_corners(corners) - corners
    lengths = np.abs(sides)
    # Points are spread by length, but a side's share is capped to leave points for the ends of a long bar.
    shares = np.concatenate(([0], np.minimum(lengths, 16 * area / float(lengths.sum())).cumsum()))
    places = np.interp((np.arange(POINTS) + 0.5) * (shares[-1] / POINTS), shares, np.arange(len(shares)))
    side = places.astype(np.intp)
    return corners[side] + (places - side) * sides[side], sides[side]


def edges_near(pyramid: FramePyramid, points: Array, normals: Array, pixel: float) -> tuple[Array, Array]:
    """Returns how far along its normal each point's edge is, in frame pixels, and the evidence for it, 0 to 1.

    The (R, POINTS) points lie along R outlines, with bare table outside. The evidence is 0 where no edge is found.
    """
    colours = _colours_across(pyramid, points, normals, pixel)
    inner = np.sort(colours[::_RIM_STRIDE, _INSIDE].reshape(len(points), -1, 3), axis=1)
    profiles = _own_colour_profiles(colours, inner[:, inner.shape[1] // 2].copy())
    _, offsets, evidence = _steepest(profiles, np.ones(len(profiles), bool))
    evidence[evidence <= _MIN_EDGE_EVIDENCE] = 0
    return offsets.reshape(points.shape) * max(pixel, _MIN_PIXEL), evidence.reshape(points.shape)


def _colours_across(pyramid: FramePyramid, points: Array, normals: Array, pixel: float) -> Array:
    """Returns the (points, samples, 3) colours along each point's normal, from inside to outside."""
    steps = (normals.reshape(-1, 1) * max(pixel, _MIN_PIXEL)).astype(np.complex64)
    return pyramid.sample(points.reshape(-1, 1).astype(np.complex64) + steps * _SAMPLE_OFFSETS)


@subroutine
def _project(line: Array, profile: Array) -> None:
    """Sets `profile` to a line of colours, projected on the change from its outside to its inside.

    The far edge of a thin rim changes the other way, and so is ignored.
    """
    blue = line[_INSIDE, 0] + line[_INSIDE + 1, 0] - line[_OUTSIDE, 0] - line[_OUTSIDE + 1, 0]
    green = line[_INSIDE, 1] + line[_INSIDE + 1, 1] - line[_OUTSIDE, 1] - line[_OUTSIDE + 1, 1]
    red = line[_INSIDE, 2] + line[_INSIDE + 1, 2] - line[_OUTSIDE, 2] - line[_OUTSIDE + 1, 2]
    scale = 1 / (np.sqrt(blue * blue + green * green + red * red) + 1e-6)
    for index in range(len(line)):
        profile[index] = scale * (blue * line[index, 0] + green * line[index, 1] + red * line[index, 2])


@compiled
def _profiles(colours: Array) -> Array:
    """Returns the projection of each line of colours, which falls where the object ends."""
    profiles = np.empty(colours.shape[:2], np.float32)
    for row in range(len(colours)):
        _project(colours[row], profiles[row])
    return profiles


@compiled
def _own_colour_profiles(colours: Array, rims: Array) -> Array:
    """Returns profiles like `_profiles`, given the (R, 3) colour inside each outline.

    A line that shows that colour gets minus its distance from it, in which the far edge of a shadow hardly shows.
    """
    profiles = np.empty(colours.shape[:2], np.float32)
    for row in range(len(colours)):
        line, rim, profile, nearest = colours[row], rims[row // POINTS], profiles[row], np.inf
        for index in range(len(line)):
            blue, green, red = line[index, 0] - rim[0], line[index, 1] - rim[1], line[index, 2] - rim[2]
            profile[index] = -np.sqrt(blue * blue + green * green + red * red)
        for index in range(_INSIDE + 1):
            nearest = min(nearest, -profile[index])
        if nearest >= _SAME_COLOUR_SHARE * -profile[_OUTSIDE + 1]:
            _project(line, profile)
    return profiles


@compiled
def _steepest(profiles: Array, free: Array) -> tuple[Array, Array, Array]:
    """Finds each profile's edge. Returns its index in `_SLOPE_OFFSETS`, its exact offset and its evidence.

    The offset is 0 where there is too little evidence.
    """
    peaks, offsets, evidence = np.zeros(len(free), np.intp), np.zeros(len(free)), np.zeros(len(free))
    for row, profile in enumerate(profiles):
        peak, best = 0, -np.inf
        for index in range(len(_SLOPE_OFFSETS)):
            prior = _EDGE_PRIOR[index] if free[row] else _CROWDED_EDGE_PRIOR[index]
            score = prior * (profile[index] - profile[index + 2])
            if score > best:
                peak, best = index, score
        strength, moment, total = profile[peak] - profile[peak + 2], 0.0, 1e-6
        for index in range(max(peak - 2, 0), min(peak + 3, len(_SLOPE_OFFSETS))):
            weight = max(profile[index] - profile[index + 2] - _PEAK_SHARE * strength, 0.0)
            moment, total = moment + weight * _SLOPE_OFFSETS[index], total + weight
        peaks[row], evidence[row] = peak, min(max(strength / _FAINT_EDGE_LEVELS - 0.5, 0.0), 1.0)
        offsets[row] = moment / total * (evidence[row] > _MIN_EDGE_EVIDENCE)
    return peaks, offsets, evidence


def snap(pyramid: FramePyramid, regions: Regions, apart: bool = False) -> Outlines:
    """Returns the regions' outlines, with each point moved along its normal to the nearest strong edge in the frame.

    There must be at least one region. With `apart`, neighbouring regions are assumed not to hide each other.
    """
    (rough, normals, area, fill), pixel = rough_outlines(regions), regions.pixel_side
    labels = np.arange(1, len(rough) + 1)[:, None]
    # Look just outside each point for a neighbouring region or the border.
    near, far = (regions.label_at(rough + normals * (pixel * reach)) for reach in (0.9, 2.0))
    beyond = np.where((near != 0) & (near != labels), near, np.where(far == labels, 0, far))
    beyond = np.minimum(beyond, 0) if apart else beyond

    colours = _colours_across(pyramid, rough, normals, pixel)
    profile, free = _profiles(colours), beyond == 0
    crowded = np.flatnonzero((beyond > 0) & free.any(axis=1, keepdims=True))
    if len(crowded):
        # Beside a neighbour the network is less exact, so the edge is put where the object's own colour ends.
        sides = (((colours[:, at] + colours[:, at + 1]) / 2).reshape(*free.shape, 3) for at in (_INSIDE, _OUTSIDE))
        rim, table = (_median_colour(side, free)[crowded // POINTS, None] for side in sides)
        contrast = _length(rim - table) + 1e-6
        profile[crowded] = -np.minimum(_length(colours[crowded] - rim), contrast)
    peak, offset, evidence = _steepest(profile, free.ravel())
    evidence = evidence.reshape(rough.shape) * (beyond >= 0)
    if len(crowded):
        # Where a strip of table shows before the neighbour, the point is the object's own edge after all.
        after = colours[crowded[:, None], np.minimum(peak[crowded, None] + np.arange(2, 5), len(_SAMPLE_OFFSETS) - 1)]
        gap_shows = (_length(after - table) < _GAP_COLOUR_SHARE * contrast).any(axis=1) & (evidence.flat[crowded] == 1)
        beyond.flat[crowded[gap_shows]] = 0
    points = rough + normals * (offset.reshape(rough.shape) * max(pixel, _MIN_PIXEL) * (evidence > 0))
    return Outlines(points, normals, beyond, evidence, area, fill, pixel)


def _length(colours: Array) -> Array:
    return np.sqrt(np.einsum("...c,...c->...", colours, colours))


def _median_colour(colours: Array, chosen: Array) -> Array:
    """Returns each region's (R, 3) median over the `chosen` ones of its (R, POINTS, 3) colours."""
    ordered = np.sort(np.where(chosen[..., None], colours, np.inf), axis=1)
    return ordered[np.arange(len(chosen)), chosen.sum(axis=1) // 2]
