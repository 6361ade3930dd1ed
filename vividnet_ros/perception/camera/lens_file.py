"""Reads a lens from the YAML that ROS, OpenCV, Kalibr and similar calibration tools write, or from a message."""

import logging
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.calibration_file import read_limited
from vividnet_ros.perception.camera.lens import MODEL_NAMES, Lens, is_rectified
from vividnet_ros.perception.io.topic_names import raw_topic

# The keys under which the tools write each value. They are matched without case or underscores.
_WIDTH, _HEIGHT = ("image_width", "width"), ("image_height", "height")
_MATRIX, _PROJECTION = ("camera_matrix", "k", "mtx"), ("projection_matrix", "p")
_DISTORTION = ("distortion_coefficients", "distortion_coeffs", "dist_coeffs", "dist_coeff", "distortion", "dist", "d")
_MODEL = ("distortion_model", "camera_model", "lens_model", "model_type", "model")
# The keys of a flag that chooses between OpenCV's fisheye and pinhole models.
_FISHEYE = ("fisheye_model", "fisheye", "use_fisheye")
# Names of a model that do not say which distortion it has. In Kalibr, a fisheye is a pinhole camera too.
_PLAIN_MODELS = frozenset({"pinhole", "none", ""})
# The most numbers in any value: OpenCV's longest list of distortion coefficients.
_MAX_NUMBERS = 14
# A `Lens` has no skew. More than this many pixels of it give a warning. They are the error at 45° off the axis.
_MAX_SKEW_PX = 1.0

_log = logging.getLogger("vividnet_ros")


def load_lens(path: Path, rectified: bool = False) -> Lens:
    """Reads the lens of a camera's raw pictures, or of its rectified ones. Refuses a file that leaves it in doubt."""
    # OpenCV's first line, %YAML:1.0, is not valid YAML. The base loader ignores its tags, and gives all values as text.
    content = read_limited(path).replace(b"%YAML:", b"#", 1)
    try:
        return _lens(_camera_among(list(yaml.load_all(content, yaml.BaseLoader))), rectified)
    except (VividNetError, yaml.YAMLError, RecursionError) as error:
        raise VividNetError(
            f"{path} is not a ROS camera calibration or a like one that can be read: {error}"
        ) from error


def lens_in(info: Any, topic: str) -> Lens:
    """Returns the lens that a `sensor_msgs/CameraInfo` gives for the pictures on this image topic."""
    return _lens_of_info(info, is_rectified(raw_topic(topic)))


def _lens_of_info(info: Any, rectified: bool) -> Lens:
    # Orbbec's driver calls the rational model plumb_bob. The first five coefficients of the two are the same.
    if info.distortion_model == "plumb_bob" and len(info.d) == 8 and any(info.d[5:]):
        fields = {name: getattr(info, name) for name in ("width", "height", "k", "p", "d", "roi")}
        info = SimpleNamespace(**fields, distortion_model="rational_polynomial")
    return Lens.of_info(info, rectified)


def _entries(section: Mapping[str, Any], *keys: str) -> list[Any]:
    """Returns the values that the section has under these keys, in the keys' order."""
    plain = {key.lower().replace("_", ""): value for key, value in section.items()}
    return [plain[key] for key in (key.replace("_", "") for key in keys) if key in plain]


def _camera_among(documents: list[Any]) -> Mapping[str, Any]:
    """Returns the one section that describes a camera: a whole document, or a part such as Kalibr's `cam0`."""
    sections = [document for document in documents if isinstance(document, dict)]
    # The base loader leaves YAML's merge key as it is.
    sections = [
        {**merged, **section} if isinstance(merged := section.get("<<"), dict) else section for section in sections
    ]
    parts = [value for section in sections for value in section.values() if isinstance(value, dict)]
    whole, cameras = ([s for s in found if _entries(s, *_MATRIX, "intrinsics")] for found in (sections, parts))
    cameras = whole or cameras
    if not cameras:
        raise VividNetError("it has no camera_matrix, and no intrinsics")
    if len(cameras) > 1:
        raise VividNetError(f"it describes {len(cameras)} cameras. Save this camera's part in a file of its own")
    return cameras[0]


def _numbers(section: Mapping[str, Any], keys: tuple[str, ...], count: int | None = None) -> list[float]:
    """Returns the numbers under the first of the keys, from a number, a list, a list of rows or a matrix's `data`."""
    if not (found := _entries(section, *keys)):
        raise VividNetError(f"it has no {keys[0]}")
    value: Any = found[0].get("data") if isinstance(found[0], dict) else found[0]
    numbers = list[float]()
    for row in value if isinstance(value, list) else [value]:
        try:
            numbers += map(float, row if isinstance(row, list) else [row])
        except (ValueError, TypeError) as error:
            raise VividNetError(f"its {keys[0]} is not made of numbers: {error}") from error
        if len(numbers) > _MAX_NUMBERS:
            raise VividNetError(f"its {keys[0]} has more than {_MAX_NUMBERS} numbers")
    if count not in (None, len(numbers)):
        raise VividNetError(f"its {keys[0]} has {len(numbers)} numbers, not {count}")
    return numbers


def _pixels(section: Mapping[str, Any], keys: tuple[str, ...], count: int = 1) -> list[int]:
    numbers = _numbers(section, keys, count)
    if not all(number.is_integer() for number in numbers):
        raise VividNetError(f"its {keys[0]} is not in whole pixels")
    return list(map(int, numbers))


def _lens(camera: Mapping[str, Any], rectified: bool) -> Lens:
    distortion = _numbers(camera, _DISTORTION)
    model = _model(camera, distortion)
    if _entries(camera, "resolution") and not _entries(camera, *_WIDTH):
        width, height = _pixels(camera, ("resolution",), 2)
    else:
        width, height = _pixels(camera, _WIDTH) + _pixels(camera, _HEIGHT)
    roi = dict.fromkeys(("x_offset", "y_offset", "width", "height"), 0)
    if isinstance(camera.get("roi"), dict) and camera["roi"].keys() >= roi.keys():
        roi = {key: _pixels(camera["roi"], (key,))[0] for key in roi}
    info = SimpleNamespace(
        width=width,
        height=height,
        k=_matrix(camera),
        p=_numbers(camera, _PROJECTION, 12) if rectified else [],
        d=distortion,
        distortion_model=model,
        roi=SimpleNamespace(**roi),
    )
    return _lens_of_info(info, rectified)


def _matrix(camera: Mapping[str, Any]) -> list[float]:
    """Returns the camera matrix, row by row."""
    if not _entries(camera, *_MATRIX):
        fx, fy, cx, cy = _numbers(camera, ("intrinsics",), 4)
        return [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    matrix = _numbers(camera, _MATRIX, 9)
    if abs(matrix[1]) > _MAX_SKEW_PX:
        _log.warning("the lens file's skew of %g px is ignored", matrix[1])
    if any((matrix[3], matrix[6], matrix[7])) or matrix[8] not in (0, 1):
        raise VividNetError("its camera_matrix is transposed: it must be [fx, 0, cx, 0, fy, cy, 0, 0, 1]")
    return matrix


def _spelt(model: str) -> str:
    return "_".join(model.lower().replace("-", " ").split())


def _model(camera: Mapping[str, Any], distortion: list[float]) -> str:
    """Returns ROS's name for the distortion model that the file names, or else that its coefficients imply."""
    names = {_spelt(name) for name in _entries(camera, *_MODEL) if isinstance(name, str)}
    # Beside a distortion_model, another key may name the product. Kalibr's camera_model names its projection.
    if _entries(camera, "distortion_model") and not _entries(camera, "intrinsics"):
        names &= {*MODEL_NAMES, _spelt(str(_entries(camera, "distortion_model")[0]))}
    if unknown := names - _PLAIN_MODELS - MODEL_NAMES.keys():
        raise VividNetError(f"its model {min(unknown)!r:.40} is not one of {', '.join(MODEL_NAMES)}")
    flags = [flag.lower() in ("1", "true", "yes") for flag in _entries(camera, *_FISHEYE) if isinstance(flag, str)]
    models = {MODEL_NAMES[name] for name in names - _PLAIN_MODELS} | ({"equidistant"} if any(flags) else set())
    if len(models) > 1:
        raise VividNetError(f"it names different models: {' and '.join(sorted(models))}")
    if models:
        return models.pop()
    if len(distortion) == 4 and any(distortion) and not flags:
        _log.warning(
            "the lens file names no model, so its four distortion coefficients are taken for plumb_bob's. "
            "For a fisheye, add 'distortion_model: equidistant'"
        )
    return "rational_polynomial" if any(distortion[5:]) else "plumb_bob"
