"""One observation as text that is quick to write and read, since decimals take most of the time of plain JSON.

It is the JSON list [frame, rows, numbers]. `frame` is the observation's usual JSON, with no objects. Each instance,
parents first, has a row of its parent's index, its sighting, its attributes' names, its contour's length and its
`_PLAIN` fields. `numbers` is base64 of little-endian doubles: for each instance its `_FLOATS`, its attributes' values,
and its contour's x and y in turn.
"""

import base64
import json
from dataclasses import replace
from itertools import islice
from operator import attrgetter

import numpy as np

from vividnet_ros.scene.codec import observation_from_json, observation_to_json
from vividnet_ros.scene.flattening import flatten, nest
from vividnet_ros.scene.model import Instance, Observation, Sighting

_PLAIN = ("symbol", "symbol_id", "track", "symmetry", "last_seen_ns", "label", "layer", "route", "runner_up")
_FLOATS = (
    *("p", "visible", "x", "y", "angle", "width", "height", "vx", "vy", "spin"),
    *("position_sigma", "velocity_sigma", "agreement", "runner_up_p"),
)
_plain_of, _floats_of = attrgetter(*_PLAIN), attrgetter(*_FLOATS)


def write(observation: Observation) -> str:
    rows, numbers = [], list[float]()
    for parent, item in flatten(observation.objects):
        rows.append((parent, item.sighting, list(item.attributes), len(item.contour), *_plain_of(item)))
        numbers += _floats_of(item)
        numbers += item.attributes.values()
        if item.contour:
            numbers += np.array(item.contour, complex).view(float).tolist()
    packed = base64.b64encode(np.array(numbers, "<f8").tobytes()).decode()
    return json.dumps((observation_to_json(replace(observation, objects=())), rows, packed), separators=(",", ":"))


def read(text: str | bytes) -> Observation:
    frame, rows, packed = json.loads(text)
    numbers, listed = iter(np.frombuffer(base64.b64decode(packed), "<f8").tolist()), []
    for parent, sighting, names, corners, *plain in rows:
        fields = dict(zip((*_PLAIN, *_FLOATS), (*plain, *islice(numbers, len(_FLOATS))), strict=True))
        attributes = dict(zip(names, islice(numbers, len(names)), strict=True))
        contour = tuple(map(complex, islice(numbers, corners), numbers))
        listed.append((parent, Instance(**fields, sighting=Sighting(sighting), attributes=attributes, contour=contour)))
    return replace(observation_from_json(frame), objects=nest(listed))
