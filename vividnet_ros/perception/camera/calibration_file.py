"""Saves and loads a fixed camera's lens and pose as JSON."""

import json
from dataclasses import asdict
from pathlib import Path

from vividnet_ros.errors import VividNetError
from vividnet_ros.files import replace_file
from vividnet_ros.formats import Document, JsonFormat, reading_document
from vividnet_ros.perception.camera.lens import Lens, ParentFrame, Placement
from vividnet_ros.scene.checks import check_types
from vividnet_ros.scene.model import Pose

# The limit on a calibration or lens file. A real one has under 2 kB, so a larger one is some other file.
_MAX_BYTES = 1 << 20


def _add_rectangle(document: Document) -> Document:
    """Migrates format 1, which has no rectangle of known size, and so no walls."""
    return document | {"size": None, "walls": False}


# The versions of a calibration file.
FORMAT = JsonFormat([_add_rectangle])


def read_limited(path: Path) -> bytes:
    """Returns the content of a calibration or lens file, and refuses one that is missing or too large."""
    if not path.is_file():
        raise VividNetError(f"{path} does not exist, or is not a file")
    if path.stat().st_size > _MAX_BYTES:
        raise VividNetError(f"{path} is over the limit of {_MAX_BYTES >> 20} MB for a calibration")
    return path.read_bytes()


def save(placement: Placement, path: Path, rectified: bool | None = None) -> None:
    """Writes a calibration file. `rectified` says whether it is for rectified pictures, or is None if unknown."""
    data = {"format": FORMAT.version, **asdict(placement), "rectified": rectified}
    replace_file(path, (json.dumps(data, indent=2) + "\n").encode())


def load(path: str | Path, rectified: bool | None = None) -> Placement:
    """Reads a calibration file. If `rectified` is given, it refuses a file made for the other kind of picture."""
    content = read_limited(path := Path(path).expanduser())
    with reading_document(f"{path} is not a calibration from `vividnet calibrate`"):
        data = FORMAT.migrated(json.loads(content), str(path))
        lens = Lens(**data["lens"] | {"distortion": tuple(data["lens"]["distortion"])})
        size = data["size"] and tuple(data["size"])
        parent = (stated := data.get("parent")) and ParentFrame(stated["frame_id"], Pose(**stated["pose"]))
        placement = Placement(lens, Pose(**data["pose"]), data["frame_id"], size, data["walls"], parent or None)
        for record in (lens, placement):
            check_types(record)
    if rectified is not None and data.get("rectified") == (not rectified):
        made, given = ("raw", "rectified") if rectified else ("rectified", "raw")
        raise VividNetError(
            f"{path} is for {made} pictures, and the camera's topic has {given} ones. Calibrate on that"
        )
    return placement
