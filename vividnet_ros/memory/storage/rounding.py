"""Sets how finely perceived values are stored. Noise does not compress, so digits well below it are dropped."""

import numpy as np

from vividnet_ros.scene.columns import ATTRIBUTE_PREFIX, ColumnTable
from vividnet_ros.scene.model import FIELD_STEPS, LENGTH_FIELDS, PIXEL
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Vector
from vividnet_ros.scene.solid_columns import VECTOR_COLUMNS

# The steps of the camera's, the attributes' and the solids' columns that are lengths, in pixels. They match an
# instance's own, so an upright solid and its footprint are rounded alike.
_OTHER_LENGTH_STEPS = {
    **dict.fromkeys(("camera_x", "camera_y", "camera_z", ".stroke", ".pivot_x", ".pivot_y", ".depth"), 2.0**-6),
    ".belt_speed": 2.0**-3,
    **dict.fromkeys((*VECTOR_COLUMNS["position"], *VECTOR_COLUMNS["size"]), FIELD_STEPS["x"]),
    **dict.fromkeys(VECTOR_COLUMNS["velocity"], FIELD_STEPS["vx"]),
    **dict.fromkeys((*VECTOR_COLUMNS["pose_sigma"][:3], *VECTOR_COLUMNS["size_sigma"]), FIELD_STEPS["position_sigma"]),
    **dict.fromkeys(VECTOR_COLUMNS["twist_sigma"][:3], FIELD_STEPS["velocity_sigma"]),
}
# A camera's angles get a finer step, since their error grows with distance. A mark's `value` is a number, kept exactly.
# A quaternion changes by half the angle, and so gets half an angle's step.
_OTHER_STEPS = {
    **dict.fromkeys(("camera_angle", "camera_roll", "camera_pitch"), 2.0**-16),
    ".value": 0.0,
    **dict.fromkeys(VECTOR_COLUMNS["orientation"], FIELD_STEPS["angle"] / 2),
    **dict.fromkeys(VECTOR_COLUMNS["pose_sigma"][3:], FIELD_STEPS["angle"]),
    **dict.fromkeys((*VECTOR_COLUMNS["angular_velocity"], *VECTOR_COLUMNS["twist_sigma"][3:]), FIELD_STEPS["spin"]),
}
# The decimal places of a hull's vertices, which are shares of its size: a hundredth of a millimetre on a mug.
_VERTEX_DIGITS = 4
# The step of any other attribute. Most are colours or degrees from 0 to 1, and a colour has 256 levels.
_ATTRIBUTE_STEP = 2.0**-8
# The step of a contour's corners, as a share of the blob's size: a tenth of a pixel on a blob of 100.
_CONTOUR_STEP = 2.0**-10
# A blob keeps its stored outline until a measured corner is this many pixels off it. A tighter limit would store a new
# outline for the noise in every frame.
_MAX_CORNER_OFFSET = 0.75
# It also gets a new outline once its perimeter has changed by this share. That catches a part that has vanished, which
# leaves the remaining corners on the old outline.
_MAX_PERIMETER_CHANGE = 0.04


def step_of(column: str, unit: str) -> float:
    """Returns the step that a column of floats is rounded to, or 0 where it is kept exactly."""
    if column in FIELD_STEPS:
        return FIELD_STEPS[column] * (PIXEL.get(unit, 0.0) if column in LENGTH_FIELDS else 1.0)
    if column in _OTHER_LENGTH_STEPS:
        return _OTHER_LENGTH_STEPS[column] * PIXEL.get(unit, 0.0)
    return _OTHER_STEPS.get(column, _ATTRIBUTE_STEP if column.startswith(ATTRIBUTE_PREFIX) else 0.0)


def rounded(value: float, column: str, unit: str) -> float:
    """Returns the value rounded as a block would store it in this column."""
    return round(value / step) * step if (step := step_of(column, unit)) else value


def rounded_vertices(vertices: tuple[Vector, ...]) -> list[list[float]]:
    """Returns a hull's vertices as a block stores them."""
    return [[round(value, _VERTEX_DIGITS) for value in vertex] for vertex in vertices]


def steadied_contours(table: ColumnTable) -> Array:
    """Returns the `contour` column, with each blob repeating an earlier frame's contour for as long as that fits.

    A repeated contour is stored only once.
    """
    contours, pixel = table["contour"].copy(), PIXEL.get(table["unit"][0], 0.0)
    blobs = np.flatnonzero([len(contour) > 2 for contour in contours])
    for track in np.unique(table["track"][blobs]):
        rows = blobs[table["track"][blobs] == track]
        max_corners = max(map(len, contours[rows]))
        corners = np.array([points + points[-1:] * (max_corners - len(points)) for points in contours[rows]])
        outlines = corners.real * table["width"][rows, None] + 1j * corners.imag * table["height"][rows, None]
        first = 0
        while first < len(rows):
            end = first + _run_length(outlines[first:].astype(np.complex64), pixel)
            stepped = np.round(corners[first, : len(contours[rows[first]])] / _CONTOUR_STEP) * _CONTOUR_STEP
            contour = tuple(stepped.tolist())
            for row in rows[first:end]:
                contours[row] = contour
            first = end
    return contours


def _run_length(outlines: Array, pixel: float) -> int:
    """Returns how many of these (N, corners) outlines in a row match the first, counting the first itself."""
    count = 1
    while len(ahead := outlines[count : 4 * count]):
        lengths = np.abs(polygons.next_corners(ahead) - ahead).sum(axis=1)
        same = np.abs(polygons.signed_distance(outlines[0], ahead)).max(axis=1) < _MAX_CORNER_OFFSET * pixel
        same &= np.abs(lengths - (length := np.abs(polygons.next_corners(outlines[0]) - outlines[0]).sum())) < (
            _MAX_PERIMETER_CHANGE * length
        )
        if not same.all():
            return count + int(same.argmin())
        count += len(ahead)
    return count
