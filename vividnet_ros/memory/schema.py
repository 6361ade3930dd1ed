"""The tables of the store, and observations as their rows."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vividnet_ros.scene.flat import flatten, nest
from vividnet_ros.scene.model import Ending, Instance, Kind, Observation, Pose, Sighting

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"VivN", "big")

TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS timelines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    forked_from INTEGER,  -- an observation; NULL for the main line and for a scene made from nothing
    expires_ns INTEGER    -- wall-clock time; NULL for never
);
CREATE INDEX IF NOT EXISTS timelines_by_expiry ON timelines (expires_ns);
INSERT OR IGNORE INTO timelines (id) VALUES (1);
CREATE TABLE IF NOT EXISTS episodes (id INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS observations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    timeline INTEGER NOT NULL REFERENCES timelines ON DELETE CASCADE,
    episode INTEGER NOT NULL,
    kind TEXT NOT NULL, stamp_ns INTEGER NOT NULL, source TEXT NOT NULL, sequence INTEGER NOT NULL,
    frame_id TEXT NOT NULL, unit TEXT NOT NULL, knowledge_revision INTEGER NOT NULL, truncated INTEGER NOT NULL,
    camera_x REAL NOT NULL, camera_y REAL NOT NULL, camera_angle REAL NOT NULL,
    view BLOB NOT NULL,  -- little-endian doubles: x, y, x, y, ...
    ended TEXT NOT NULL  -- JSON: [[track, reason], ...]
);
CREATE INDEX IF NOT EXISTS observations_by_timeline ON observations (timeline);
CREATE INDEX IF NOT EXISTS observations_by_episode ON observations (timeline, episode, stamp_ns);
CREATE TABLE IF NOT EXISTS instances (
    observation INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    position INTEGER NOT NULL, parent INTEGER NOT NULL,  -- the parent's position, or -1
    symbol TEXT, symbol_id INTEGER, track INTEGER, p REAL, visible REAL,
    x REAL, y REAL, angle REAL, width REAL, height REAL, vx REAL, vy REAL, spin REAL,
    symmetry INTEGER, last_seen_ns INTEGER, position_sigma REAL, velocity_sigma REAL, label TEXT, layer INTEGER,
    route INTEGER, agreement REAL, runner_up TEXT, runner_up_p REAL, sighting TEXT,
    attributes TEXT,  -- JSON: {{name: number}}
    contour BLOB,     -- as view
    PRIMARY KEY (observation, position)
) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_OBSERVATION_COLUMNS = (
    "timeline",
    "episode",
    "stamp_ns",
    "source",
    "sequence",
    "frame_id",
    "unit",
    "knowledge_revision",
)
_INSTANCE_COLUMNS = (
    *("symbol", "symbol_id", "track", "p", "visible", "x", "y", "angle", "width", "height", "vx", "vy", "spin"),
    *("symmetry", "last_seen_ns", "position_sigma", "velocity_sigma", "label", "layer"),
    *("route", "agreement", "runner_up", "runner_up_p"),
)


def _insert(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


_INSERT_OBSERVATION = _insert(
    "observations",
    (*_OBSERVATION_COLUMNS, "kind", "truncated", "camera_x", "camera_y", "camera_angle", "view", "ended"),
)
_INSERT_INSTANCE = _insert(
    "instances", ("observation", "position", "parent", *_INSTANCE_COLUMNS, "sighting", "attributes", "contour")
)


def _packed(points: Sequence[complex]) -> bytes:
    return np.array(points, "<c16").tobytes()


def _unpacked(blob: bytes) -> tuple[complex, ...]:
    return tuple(np.frombuffer(blob, "<c16").tolist())


def insert(database: sqlite3.Connection, observation: Observation) -> int:
    """Writes the observation's rows, and returns its id."""
    camera = observation.camera
    row = (
        *(getattr(observation, name) for name in _OBSERVATION_COLUMNS),
        *(observation.kind.value, observation.truncated, camera.x, camera.y, camera.angle),
        *(_packed(observation.view), json.dumps(observation.ended)),
    )
    number = database.execute(_INSERT_OBSERVATION, row).lastrowid
    assert number is not None
    rows = (
        (
            *(number, position, parent),
            *(getattr(item, name) for name in _INSTANCE_COLUMNS),
            *(item.sighting.value, json.dumps(dict(item.attributes), separators=(",", ":")), _packed(item.contour)),
        )
        for position, (parent, item) in enumerate(flatten(observation.objects))
    )
    database.executemany(_INSERT_INSTANCE, rows)
    return number


def restore(row: Any, instance_rows: Iterable[Any]) -> Observation:
    listed = [
        (
            item["parent"],
            Instance(
                **{name: item[name] for name in _INSTANCE_COLUMNS},
                sighting=Sighting(item["sighting"]),
                attributes=json.loads(item["attributes"]),
                contour=_unpacked(item["contour"]),
            ),
        )
        for item in instance_rows
    ]
    return Observation(
        **{name: row[name] for name in ("id", *_OBSERVATION_COLUMNS)},
        objects=nest(listed),
        kind=Kind(row["kind"]),
        truncated=bool(row["truncated"]),
        camera=Pose(row["camera_x"], row["camera_y"], row["camera_angle"]),
        view=_unpacked(row["view"]),
        ended=tuple((track, Ending(reason)) for track, reason in json.loads(row["ended"])),
    )
