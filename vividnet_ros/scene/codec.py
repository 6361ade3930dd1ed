"""Converts observations and instances to and from the JSON that users read and that lessons are stored in."""

from dataclasses import asdict, fields
from typing import Any

from vividnet_ros.scene.model import Ending, Instance, Kind, Observation, Pinhole, Pose, Sighting
from vividnet_ros.scene.near_miss import near_misses_from_json, near_misses_to_json
from vividnet_ros.scene.solid import Solid

# The keys of an instance's JSON.
_INSTANCE_FIELDS = tuple(field.name for field in fields(Instance))
# The keys of a pose's JSON.
_POSE_FIELDS = tuple(field.name for field in fields(Pose))


def _pairs(points: tuple[complex, ...]) -> list[list[float]]:
    return [[point.real, point.imag] for point in points]


def _points(pairs: list[list[float]]) -> tuple[complex, ...]:
    return tuple(complex(*pair) for pair in pairs)


def solid_to_json(solid: Solid) -> dict[str, Any]:
    """Returns the solid as JSON data, with a list for each of its vectors."""
    vectors = {name: list(value) for name, value in asdict(solid).items() if name not in ("shape", "vertices")}
    return {"shape": solid.shape, **vectors, "vertices": list(map(list, solid.vertices))}


def solid_from_json(data: dict[str, Any]) -> Solid:
    """Reads what `solid_to_json` wrote."""
    converted: dict[str, Any] = {
        name: tuple(map(tuple, value) if name == "vertices" else value)
        for name, value in data.items()
        if name != "shape"
    }
    return Solid(data["shape"], **converted)


def instance_to_json(item: Instance) -> dict[str, Any]:
    """Returns the instance as JSON data, with its parts nested and its contour as [x, y] pairs."""
    return {name: getattr(item, name) for name in _INSTANCE_FIELDS} | {
        "attributes": dict(item.attributes),
        "parts": [instance_to_json(part) for part in item.parts],
        "contour": _pairs(item.contour),
        "sighting": item.sighting.value,
        "solid": item.solid and solid_to_json(item.solid),
    }


def instance_from_json(data: dict[str, Any]) -> Instance:
    """Reads what `instance_to_json` wrote. The values are not validated: see `checks`."""
    converted: dict[str, Any] = {
        "parts": tuple(instance_from_json(part) for part in data["parts"]),
        "contour": _points(data["contour"]),
        "sighting": Sighting(data["sighting"]),
        "solid": data.get("solid") and solid_from_json(data["solid"]),
    }
    return Instance(**(data | converted))


def observation_to_json(observation: Observation) -> dict[str, Any]:
    """Returns the observation as JSON data. Beside its fields, that has `time` and `clock` in seconds."""
    return {
        "id": observation.id,
        "timeline": observation.timeline,
        "episode": observation.episode,
        "kind": observation.kind.value,
        "time": observation.time,
        "stamp_ns": observation.stamp_ns,
        "clock": observation.clock,
        "clock_offset_ns": observation.clock_offset_ns,
        "unit": observation.unit,
        "source": observation.source,
        "sequence": observation.sequence,
        "frame_id": observation.frame_id,
        "camera": {name: getattr(observation.camera, name) for name in _POSE_FIELDS},
        "resolution": observation.resolution,
        "lens": observation.lens and observation.lens._asdict(),
        "view": _pairs(observation.view),
        "masked": list(map(_pairs, observation.masked)),
        "knowledge_revision": observation.knowledge_revision,
        "truncated": observation.truncated,
        "ended": [{"track": track, "reason": reason.value} for track, reason in observation.ended],
        "objects": [instance_to_json(item) for item in observation.objects],
        "near_misses": near_misses_to_json(observation.near_misses),
    }


def observation_from_json(data: dict[str, Any]) -> Observation:
    """Reads what `observation_to_json` wrote, and ignores keys that are not fields of an observation."""
    converted: dict[str, Any] = {
        "kind": Kind(data["kind"]),
        "camera": Pose(**data["camera"]),
        "lens": data.get("lens") and Pinhole(**data["lens"]),
        "view": _points(data["view"]),
        "masked": tuple(map(_points, data["masked"])),
        "ended": tuple((end["track"], Ending(end["reason"])) for end in data["ended"]),
        "objects": tuple(map(instance_from_json, data["objects"])),
        "near_misses": near_misses_from_json(data.get("near_misses", ())),
    }
    given = {field.name: data[field.name] for field in fields(Observation) if field.name in data}
    return Observation(**given | converted)
