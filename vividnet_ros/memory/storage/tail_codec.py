"""Writes and reads one observation as text, for the rows of the tail and for the `memory/latest` topic.

It is quicker than plain JSON, which spends most of its time on decimals. The text is the JSON list
[frame, rows, numbers]:

- `frame` is the observation's usual JSON with no objects, and three more keys. `format` is the version, and
  `plain_fields` and `float_fields` name the instances' fields that follow.
- `rows` has a list for each instance, parents first: its parent's index, its sighting, its attributes' names, its
  contour's length, and its `plain_fields`.
- `numbers` is base64 of little-endian doubles. Each instance has its `float_fields`, its attributes' values, and its
  contour's x and y in turn.

If the scene has solids, `frame` also has `solids`, which lists each one's row, shape and number of vertices. Their
`NUMBER_COLUMNS` and vertices follow in `numbers`, after those of all the instances.

A field that the text lacks takes its default, and one that this version does not know is skipped.
"""

import base64
import json
from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter

import numpy as np

from vividnet_ros.formats import Document, JsonFormat
from vividnet_ros.scene.codec import observation_from_json, observation_to_json
from vividnet_ros.scene.flattening import flatten, nest
from vividnet_ros.scene.model import SCALAR_FIELDS, Instance, Observation, Sighting
from vividnet_ros.scene.solid_columns import NUMBER_COLUMNS, numbers_of, solid_from

# The fields of an instance that are written as JSON.
_PLAIN_FIELDS = tuple(name for name, kind in SCALAR_FIELDS.items() if kind is not float)
# The fields of an instance that are written as doubles.
_FLOAT_FIELDS = tuple(name for name, kind in SCALAR_FIELDS.items() if kind is float)
_plain_of, _floats_of = attrgetter(*_PLAIN_FIELDS), attrgetter(*_FLOAT_FIELDS)


def _name_the_fields(frame: Document) -> Document:
    """Migrates format 1, which has no `format` key and always has these fields."""
    plain = "symbol symbol_id track symmetry last_seen_ns label layer route runner_up"
    floats = "p visible x y angle width height vx vy spin position_sigma velocity_sigma agreement runner_up_p"
    return frame | {"plain_fields": plain.split(), "float_fields": floats.split()}


# A new field of an instance needs no new version, since the text names its fields.
FORMAT = JsonFormat([_name_the_fields])


def write(observation: Observation) -> str:
    """Returns the observation as text in the current format."""
    rows, numbers, listed = [], list[float](), flatten(observation.objects)
    for parent, item in listed:
        rows.append((parent, item.sighting, list(item.attributes), len(item.contour), *_plain_of(item)))
        numbers += _floats_of(item)
        numbers += item.attributes.values()
        if item.contour:
            numbers += np.array(item.contour, complex).view(float).tolist()
    frame = observation_to_json(replace(observation, objects=()))
    frame |= {"format": FORMAT.version, "plain_fields": _PLAIN_FIELDS, "float_fields": _FLOAT_FIELDS}
    if solids := [(row, item.solid) for row, (_, item) in enumerate(listed) if item.solid]:
        frame["solids"] = [(row, solid.shape, len(solid.vertices)) for row, solid in solids]
        for _, solid in solids:
            numbers += chain(numbers_of(solid), *solid.vertices)
    packed = base64.b64encode(np.array(numbers, "<f8").tobytes()).decode()
    return json.dumps((frame, rows, packed), separators=(",", ":"))


def read(text: str | bytes, origin: str) -> Observation:
    """Reads what any release's `write` wrote. `origin` names the row or topic in an error."""
    frame, rows, packed = json.loads(text)
    frame = FORMAT.migrated({"format": 1} | frame, origin)
    names, float_count = (*frame["plain_fields"], *frame["float_fields"]), len(frame["float_fields"])
    unknown = set(names) - SCALAR_FIELDS.keys()
    numbers, listed = iter(np.frombuffer(base64.b64decode(packed), "<f8").tolist()), []
    for parent, sighting, attribute_names, corners, *plain in rows:
        fields = dict(zip(names, (*plain, *islice(numbers, float_count)), strict=True))
        for name in unknown:
            del fields[name]
        attributes = dict(zip(attribute_names, islice(numbers, len(attribute_names)), strict=True))
        contour = tuple(map(complex, islice(numbers, corners), numbers))
        listed.append((parent, Instance(**fields, sighting=Sighting(sighting), attributes=attributes, contour=contour)))
    for row, shape, count in frame.get("solids", ()):
        values, (parent, item) = list(islice(numbers, len(NUMBER_COLUMNS))), listed[row]
        vertices = tuple(zip(islice(numbers, count), numbers, numbers, strict=False))
        listed[row] = parent, replace(item, solid=solid_from(shape, vertices, values))
    return replace(observation_from_json(frame), objects=nest(listed))
