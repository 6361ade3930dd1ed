"""Finds the files of a bag, and reads the serialised messages in each: by its index, or by a scan if it is damaged."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.bag_scan import Message, decompressing, has_log, scan

# The file in which a ROS 2 bag lists its parts. A recorder writes it last, so one that was killed leaves none.
METADATA = "metadata.yaml"
# The ending of a bag's file. ROS 1 adds .active while it records, and ROS 2 adds .zstd to a file that it compresses.
_ENDING = re.compile(r"\.(mcap|db3|bag|bag\.active|zstd|(mcap|db3|bag)\.zst)$", re.IGNORECASE)
# The ending of a compressed file.
_COMPRESSED = re.compile(r"\.zstd?$", re.IGNORECASE)


class DamagedFileError(VividNetError):
    """Says why a bag's file cannot be read any further."""


def parts_among(files: list[Path]) -> list[Path]:
    """Returns the files that a bag was split into, in order, given a folder's sorted files or a single file."""
    # Playing a compressed bag leaves a decompressed copy beside each part.
    parts: dict[str, Path] = {}
    for file in files:
        if _ENDING.search(file.name) and ((name := _COMPRESSED.sub("", file.name)) not in parts or name == file.name):
            parts[name] = file
    for metadata in (file for file in files if file.name == METADATA):
        with suppress(yaml.YAMLError, LookupError, TypeError):
            listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
            names = [_COMPRESSED.sub("", Path(name).name) for name in listed]
            # If it lists none of the files, they have been renamed.
            if parts.keys() & names:
                return [parts.get(name, metadata.with_name(name)) for name in names]
    return list(parts.values())


def survey(path: Path) -> tuple[Counter[tuple[str, str]], int]:
    """Returns the file's number of messages for each topic and type, and its duration in nanoseconds.

    A damaged file is counted up to the damage, and is an error only if no message comes before that.
    """
    counts, times = Counter[tuple[str, str]](), list[int]()
    try:
        with _opened(path) as (plain, reader):
            if reader:
                for connection in reader.connections:
                    counts[connection.topic, connection.msgtype] += connection.msgcount
                return +counts, reader.duration
            for message in scan(plain):
                counts[message.topic, message.msgtype] += 1
                times = [*times[:1], message.logged_ns]
    except DamagedFileError:
        if not counts:
            raise
    return counts, times[-1] - times[0] if times else 0


def messages(path: Path, *topics: str) -> Iterator[Message]:
    """Yields the topics' messages, and raises `DamagedFileError` at any damage. A leading slash is of no account."""
    names = {topic.lstrip("/") for topic in topics}
    with _opened(path) as (plain, reader):
        if not reader:
            yield from (message for message in scan(plain) if message.topic.lstrip("/") in names)
        elif chosen := [each for each in reader.connections if each.topic.lstrip("/") in names]:
            for connection, logged_ns, data in reader.messages(chosen):
                yield Message(connection.topic, connection.msgtype, plain.suffix == ".bag", logged_ns, data)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Path, Any]]:
    """Yields the path of the decompressed file, and rosbags' reader of it, or None if rosbags cannot use its index."""
    from rosbags import rosbag1, rosbag2

    with ExitStack() as stack:
        if _COMPRESSED.search(path.name):
            path = _decompress(path, Path(stack.enter_context(TemporaryDirectory())))
        reader = None
        # Each storage format and decompressor raises different errors.
        with suppress(Exception):
            if not has_log(path):
                reader = stack.enter_context((rosbag1.Reader if path.suffix == ".bag" else rosbag2.Reader)(path))
        try:
            yield path, reader
        except Exception as error:
            cause = "a record makes no sense" if isinstance(error, LookupError) else str(error)
            raise DamagedFileError(cause) from error


def _decompress(path: Path, folder: Path) -> Path:
    """Decompresses the file into the folder, as far as it is whole, and returns the new path."""

    def blocks(stream: Any) -> Iterator[bytes]:
        # The damage is reported by the reader that comes to it.
        with suppress(Exception):
            yield from iter(stream.read1, b"")

    plain = folder / path.stem
    with path.open("rb") as file, plain.open("wb") as copy:
        copy.writelines(blocks(decompressing(file, "zstd")))
    return plain
