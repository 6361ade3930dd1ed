"""Reads a bag's file from its start, with no index. This recovers a recording that was killed or cut short."""

import bz2
import sqlite3
import struct
import sys
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

from vividnet_ros.scene.model import NANOSECONDS

# The most bytes in a record or a message. The largest picture, in four channels of 16 bits, takes half of this.
MAX_RECORD_BYTES = 1 << 30
# The first bytes of each format.
_MCAP, _ROS1, _SQLITE = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"SQLite format 3\0"
# The opcodes of MCAP's records. The data ends at a footer or at a record that says so.
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK, _MCAP_ENDS = 3, 4, 5, 6, (2, 15)
# The opcodes of ROS 1's records. Those that describe chunks come after all the data.
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CHUNK_INFO, _ROS1_CONNECTION = b"\2", b"\5", b"\6", b"\7"


class Message(NamedTuple):
    """A recorded message. `ros1` says that its `data` is serialised as in ROS 1, and not as CDR."""

    topic: str
    msgtype: str
    ros1: bool
    logged_ns: int
    data: bytes


def decompressing(file: IO[bytes], compression: str) -> IO[bytes]:
    """Returns a stream of the file's decompressed bytes, which gives all that it can before it fails at a cut."""
    if compression in ("", "none"):
        return file
    import lz4.frame  # type: ignore[import-untyped]

    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return {"bz2": bz2, "lz4": lz4.frame, "zstd": zstd}[compression].open(file)


def scan(path: Path) -> Iterator[Message]:
    """Yields the messages of an MCAP, SQLite or ROS 1 file as they were written, and raises an error at any damage."""
    with path.open("rb") as file:
        start = file.read(len(_SQLITE))
        if start.startswith(_MCAP):
            file.seek(len(_MCAP))
            yield from _mcap_messages(file)
        elif start.startswith(_ROS1):
            file.seek(len(_ROS1))
            yield from _ros1_messages(file)
        elif start == _SQLITE:
            yield from _sqlite_messages(path)
        else:
            raise ValueError("it is not MCAP, SQLite or ROS 1's format 2.0")


def has_log(path: Path) -> bool:
    """Returns whether SQLite's write-ahead log lies beside the file. It holds a killed recorder's last messages."""
    return path.with_name(f"{path.name}-wal").is_file()


def _sqlite_messages(path: Path) -> Iterator[Message]:
    uri = f"{path.resolve().as_uri()}?{'mode=ro' if has_log(path) else 'immutable=1'}"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        # Without this, SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for key, logged_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            topic, msgtype = topics[key]
            yield Message(topic, msgtype, False, logged_ns, data)


def _read(stream: IO[bytes], size: int) -> bytes:
    if size > MAX_RECORD_BYTES or len(data := stream.read(size)) < size:
        raise EOFError("it ends in the middle of its data")
    return data


def _sized(stream: IO[bytes]) -> bytes:
    """Reads a length of 32 bits, and returns that many bytes."""
    return _read(stream, int.from_bytes(_read(stream, 4), "little"))


def _chunk(file: IO[bytes], size: int, compression: str) -> IO[bytes]:
    """Returns a stream of a chunk's records, or of as much of them as the file holds."""
    return decompressing(BytesIO(file.read(min(size, MAX_RECORD_BYTES))), compression)


def _mcap_records(stream: IO[bytes]) -> Iterator[tuple[int, IO[bytes]]]:
    """Yields each record's opcode and content, with the records in a chunk in place of the chunk."""
    while first := stream.read(1):
        opcode, size = struct.unpack("<BQ", first + _read(stream, 8))
        if not opcode:
            raise ValueError("it has zeros in place of a record")
        if opcode == _MCAP_CHUNK:
            # Skip the chunk's times, its size when decompressed, and its checksum.
            _read(stream, 28)
            compression, length = _sized(stream).decode(), int.from_bytes(_read(stream, 8), "little")
            yield from _mcap_records(_chunk(stream, length, compression))
        else:
            yield opcode, BytesIO(_read(stream, size))


def _mcap_messages(file: IO[bytes]) -> Iterator[Message]:
    types, channels = dict[bytes, str](), dict[bytes, tuple[str, str, bool]]()
    for opcode, record in _mcap_records(file):
        key = record.read(2)
        if opcode == _MCAP_SCHEMA:
            types[key] = _sized(record).decode()
        elif opcode == _MCAP_CHANNEL:
            msgtype = types.get(record.read(2), "")
            channels[key] = _sized(record).decode(), msgtype, _sized(record) == b"ros1"
        elif opcode == _MCAP_MESSAGE:
            _, logged_ns, _ = struct.unpack("<IQQ", _read(record, 20))
            yield Message(*channels[key], logged_ns, record.read())
        elif opcode in _MCAP_ENDS:
            return
    raise EOFError("it was never closed")


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields


def _ros1_records(stream: IO[bytes]) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    """Yields each record's header fields and data, with the records in a chunk in place of the chunk."""
    while first := stream.read(1):
        fields = _ros1_fields(_read(stream, int.from_bytes(first + _read(stream, 3), "little")))
        if fields[b"op"] == _ROS1_CHUNK:
            # A chunk's length is 0 until the recorder closes it.
            length = int.from_bytes(_read(stream, 4), "little") or MAX_RECORD_BYTES
            yield from _ros1_records(_chunk(stream, length, fields[b"compression"].decode()))
        else:
            yield fields, _sized(stream)


def _ros1_messages(file: IO[bytes]) -> Iterator[Message]:
    connections = dict[bytes, tuple[str, str, bool]]()
    for fields, data in _ros1_records(file):
        if fields[b"op"] == _ROS1_CONNECTION:
            connections[fields[b"conn"]] = fields[b"topic"].decode(), _ros1_fields(data)[b"type"].decode(), True
        elif fields[b"op"] == _ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
            yield Message(*connections[fields[b"conn"]], seconds * NANOSECONDS + nanoseconds, data)
        elif fields[b"op"] == _ROS1_CHUNK_INFO:
            return
    raise EOFError("it was never closed")
