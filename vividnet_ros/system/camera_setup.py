"""The camera that a `VividNet` was told of: it checks the settings, and makes each picture's rig."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar.polygons import Array

# Perception is slow to import, and a replay does not need it.
if TYPE_CHECKING:
    from vividnet_ros.perception.camera.lens import Lens
    from vividnet_ros.perception.camera.rig import Rig

# The profile that needs no checking.
DEFAULT_PROFILE = "shapes"
# The limit on each number of a region or a belt, as for the nodes' parameters.
_MAX_NUMBER = 1e6


class CameraSetup:
    """Holds `VividNet`'s arguments of the same names.

    `lens` is a `Lens`, a camera matrix or None, and may be replaced. While `has_depth` is set, every picture is a depth
    camera's, even one whose depth is missing.
    """

    def __init__(
        self,
        calibration: str | Path | None,
        corners: Any,
        size: Any,
        walls: bool,
        heights: Mapping[str, float],
        lens: Any,
        profile: str,
        roi: Any = (),
        fixed: bool = False,
        belt: Any = (),
        belt_speed: float | None = None,
    ) -> None:
        self._fixed, self._roi, self._belt = fixed, _numbers("roi", roi, 4), _numbers("belt", belt, 5)
        self._belt_speed = None if belt_speed is None else _numbers("belt_speed", [belt_speed], 1)[0]
        if belt_speed is not None and not self._belt:
            raise VividNetError("belt_speed needs belt, which says where the conveyor is")
        self._calibration, self._heights, self._profile = calibration, heights, profile
        self._rectangle = _checked_rectangle(corners, size, walls)
        if calibration and self._rectangle:
            raise VividNetError("calibration and corners each place the camera. Give only one")
        if heights and not (calibration or self._rectangle):
            raise VividNetError("heights are in metres, so they need a calibration")
        if profile != DEFAULT_PROFILE:
            from vividnet_ros.perception.camera.rig import check_profile

            check_profile(profile)
        self.lens = None if lens is None else _checked_lens(lens)
        self.has_depth = lens is not None
        if self._roi or self._belt:
            from vividnet_ros.perception.camera.rig import belt_of, roi_of

            roi_of(self._roi)
            belt_of(self._belt)

    def rig(self, picture: Array, depth: Array | None = None, mask: Array | None = None) -> "Rig":
        """Returns the rig for a picture. A calibration from corners is solved here, as it needs the picture's size."""
        from vividnet_ros.perception.camera.lens import Lens
        from vividnet_ros.perception.camera.rig import placement_on, with_lens
        from vividnet_ros.perception.depth.registration import resized
        from vividnet_ros.perception.io.depth_images import metres_of
        from vividnet_ros.perception.io.images import check_picture

        check_picture(picture)
        rig, (height, width), lens = self._fixed_rig, picture.shape[:2], self.lens
        if mask is not None:
            rig = replace(rig, mask=_checked_mask(mask))
        if self._rectangle:
            rig = replace(rig, placement=placement_on(*self._rectangle, picture))
        if depth is None and not self.has_depth:
            return rig
        if isinstance(lens, np.ndarray):
            fx, cx, fy, cy = lens.ravel()[[0, 2, 4, 5]].tolist()
            if not (0 < cx < width and 0 < cy < height):
                raise VividNetError(f"the camera matrix has its centre at ({cx:g}, {cy:g}), outside the picture")
            lens = Lens(width, height, fx, fy, cx, cy)
        rig = with_lens(rig, lens, picture)
        return rig if depth is None else replace(rig, depth=resized(metres_of(depth), (width, height)))

    @cached_property
    def _fixed_rig(self) -> "Rig":
        from vividnet_ros.perception.camera import calibration_file
        from vividnet_ros.perception.camera.rig import Rig, belt_of, checked_heights, roi_of

        placement = calibration_file.load(self._calibration) if self._calibration else None
        return Rig(
            roi_of(self._roi), self._fixed, placement, heights=checked_heights(self._heights), belt=belt_of(self._belt),
            belt_speed=self._belt_speed, profile=self._profile,
        )  # fmt: skip


def _numbers(name: str, given: Any, count: int) -> list[float]:
    """Returns an argument as `count` finite numbers, or none if it is empty."""
    try:
        numbers = np.asarray(() if given is None else given, float).ravel()
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if len(numbers) not in (0, count) or not (np.abs(numbers) <= _MAX_NUMBER).all():
        raise VividNetError(
            f"{name} is {given!r:.60}: it must be {count} number{'s' * (count > 1)} up to {_MAX_NUMBER:g}"
        )
    return numbers.tolist()


def _checked_mask(mask: Any) -> Array:
    """Returns a mask as bytes, which are 255 wherever it is not 0."""
    if not (isinstance(mask, np.ndarray) and mask.size and mask.ndim in (2, 3) and mask.dtype.kind in "buif"):
        raise VividNetError(f"a mask must be a picture that is not 0 on the robot's body, not {mask!r:.40}")
    return np.atleast_3d(mask)[..., :3].any(axis=2) * np.uint8(255)


def _checked_rectangle(corners: Any, size: Any, walls: bool) -> tuple[list[float], list[float], bool] | None:
    """Checks a corner calibration's arguments, and returns them as (corners, size, walls), or None if all are empty.

    The corners may be eight numbers or four pairs.
    """
    try:
        numbers, sides = (np.asarray(given, float).ravel().tolist() for given in (corners, size))
    except (TypeError, ValueError) as error:
        raise VividNetError(f"corners and size must be numbers: {error}") from error
    if not (numbers or sides or walls):
        return None
    from vividnet_ros.perception.camera.corner_calibration import check_corners
    from vividnet_ros.perception.camera.rig import check_rectangle

    check_corners(numbers)
    check_rectangle(numbers, sides, walls)
    return numbers, sides, walls


def _checked_lens(given: Any) -> "Lens | Array":
    """Returns the lens in a file, or a checked 3×3 camera matrix, which may also be given as nine numbers."""
    from vividnet_ros.perception.camera.lens import Lens
    from vividnet_ros.perception.camera.lens_file import load_lens

    if isinstance(given, Lens):
        return given
    if isinstance(given, str | PathLike):
        return load_lens(Path(given).expanduser())
    wanted = "lens must be a lens file's path, or a camera matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
    try:
        matrix = np.array(given, float).reshape(3, 3)
    except (TypeError, ValueError):
        raise VividNetError(f"{wanted}, not {given!r:.60}") from None
    if not (np.isfinite(matrix).all() and matrix.diagonal().min() > 0 and matrix[2].tolist() == [0, 0, 1]):
        raise VividNetError(f"{wanted}, not {matrix.tolist()}")
    return matrix
