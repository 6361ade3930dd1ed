"""Writes requests as query text. Names are always quoted, so that none can be read as part of the syntax."""

import math

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.tree import Expression, Reference
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay.request import EVERY_OBJECT, Replay
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.query.language.requests import Add, Change, Copy, Fabricate, Remove
from vividnet_ros.query.language.syntax import quoted
from vividnet_ros.scene.handles import as_written


def replay_text(request: Replay) -> str:
    """Returns a replay as query text, without its page, its rendering, or its origin's source and maximum age."""
    subjects = ", ".join(EVERY_OBJECT if subject == EVERY_OBJECT else _object(subject) for subject in request.subjects)
    clauses = {
        "REPLAY": f"{'LAST' * request.last} {subjects}",
        "FROM": _origin(request.origin),
        "WHERE": request.where and request.where.text,
        "MAP": ", ".join(f"{expression.text} AS {_object(name)}" for name, expression in request.maps),
        "GROUP BY": ", ".join(key.text for key in request.group_by),
        "HAVING": request.having and request.having.text,
        "ORDER BY": request.order_by and request.order_by.text + " DESC" * request.descending,
        "LIMIT": "" if request.limit is None else f"{request.limit:d}",
    }
    return "\n".join(f"{keyword} {text}" for keyword, text in clauses.items() if text) + "\nPHOTOS" * request.photos


def fabricate_text(request: Fabricate) -> str:
    """Returns a fabrication as query text, without its rendering, or its origin's source and maximum age."""
    origin = f" FROM {_origin(request.origin)}" if request.origin else ""
    changes = ",\n".join(filter(None, map(_change, request.changes)))
    return f"FABRICATE{origin}\n{changes}{' KEEP' * request.keep}"


def removals_text(origin: Origin, duration_s: float) -> str:
    """Returns the query that asks what would move if each object were taken away."""
    output_times(duration_s, duration_s)
    return f"PREDICT FROM {_origin(origin)} FOR {duration_s!r}s REMOVE EACH"


def _origin(origin: Origin) -> str:
    numbered = {From.OBSERVATION: f"@{origin.number}", From.TIMELINE: f"TIMELINE {origin.number}"}
    return numbered.get(origin.kind, origin.kind.name)


def _object(reference: Reference) -> str:
    """Returns a track as `#7` or `#k7m2x`, or a name in double quotes."""
    if not isinstance(reference, str):
        return as_written(reference)
    if not reference or "\n" in reference:
        raise VividNetError(f"{reference!r} cannot be a name: it is empty, or holds a line break")
    return quoted(reference)


def _value(name: str, value: float | Expression) -> str:
    if isinstance(value, Expression):
        return value.text
    if not math.isfinite(value):
        raise VividNetError(f"{name} must be finite, not {value}")
    return repr(float(value))


def _change(change: Change) -> str:
    if isinstance(change, Remove):
        return f"REMOVE {_object(change.target)}"
    if isinstance(change, Copy):
        return f"COPY {'STYLE ' * change.style}{_object(change.source)} TO {_object(change.target)}"
    settings = [f"{_object(name)} = {_value(name, value)}" for name, value in change.values.items()]
    if isinstance(change, Add):
        label = f" AS {_object(change.label)}" if change.label else ""
        return f"ADD {_object(change.symbol)}({', '.join(settings)}){label}"
    return ", ".join(f"SET {_object(change.target)}.{setting}" for setting in settings)
