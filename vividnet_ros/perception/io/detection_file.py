"""Reads another detector's findings from JSON Lines, which has a list of boxes for each frame."""

import json
from pathlib import Path

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.segmenting.detections import boxes_from

# The limit on a file's size, in bytes. It holds some hours of twenty boxes a frame.
MAX_FILE_BYTES = 1 << 30


def read_detections(path: Path) -> list[str]:
    """Checks the whole file, and returns each frame's line. Blank lines do not count: no box is written `[]`."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise VividNetError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB", Status.OVER_LIMIT)
    try:
        lines = content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeError as error:
        raise VividNetError(f"{path} is not UTF-8 text: {error}") from None
    for number, line in enumerate(lines, 1):
        try:
            boxes_from(json.loads(line) if line.strip() else [])
        except (VividNetError, ValueError, RecursionError) as error:
            cause = (
                f"{error.msg}. Each line must be one frame's JSON list"
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            raise VividNetError(f"{path}, line {number}: {cause}") from None
    return [line for line in lines if line.strip()]
