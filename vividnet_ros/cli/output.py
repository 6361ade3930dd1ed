"""Formats scenes and results as text for people, and as JSON Lines for programs."""

import json
import math
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, SpinnerColumn, Task, TextColumn, TimeRemainingColumn
from rich.text import Text

from vividnet_ros.expressions.names import INSTANCE_NAMES, name_of
from vividnet_ros.expressions.solid_fields import roll_and_pitch
from vividnet_ros.memory.crossings import Crossing
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.scene.clock import FIRST_CALENDAR_STAMP_NS, clock_text
from vividnet_ros.scene.handles import handle_of
from vividnet_ros.scene.model import FIRST_RANDOM_NUMBER, NANOSECONDS, Instance, Observation, Sighting
from vividnet_ros.scene.motion.trajectory import MUJOCO, SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.solid import SPHERE
from vividnet_ros.scene.spatial.rotations import matrix_of

# Control characters, overrides of the writing direction, and bytes that were not UTF-8.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# The columns of a result that hold tracks, whose long numbers are shown as handles.
_TRACK_COLUMNS = ("track", "removed", "moves")

_Item = TypeVar("_Item")


def emit(record: dict[str, Any], began: float, ended: float | None = None) -> None:
    """Prints a record as one JSON line, with its `elapsed_ms`. `began` and `ended` are from `time.perf_counter`."""
    click.echo(json.dumps(record | {"elapsed_ms": 1000 * ((ended or time.perf_counter()) - began)}))


class _CountColumn(ProgressColumn):
    """Shows how many steps are done, and of how many. rich has such a column only from version 12."""

    def render(self, task: Task) -> Text:
        return Text(f"{task.completed:.0f}/{task.total or '?'}", "progress.download")


def progress(quiet: bool = False) -> Progress:
    """Returns a progress bar on standard error, which is shown only on a terminal."""
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        _CountColumn(),
        TimeRemainingColumn(),
    )
    hidden = quiet or not sys.stderr.isatty()
    console = Console(stderr=True, quiet=hidden)
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden)


def counted(bar: Progress, items: Iterable[_Item], total: int | None = None, *, description: str) -> Iterator[_Item]:
    """Yields the items, and counts them on the bar. Unlike `track` in rich 11, it needs no total."""
    # The bar of a task that has not started moves to and fro.
    task = bar.add_task(description, start=bool(total), total=total or 0)
    for item in items:
        yield item
        bar.advance(task)


def _line(item: Instance, unit: str, why: bool, is_part: bool) -> str:
    """Describes one instance in a line. `why` adds its route, agreement and runner-up."""
    digits = 1 if unit == "px" else 4
    place, size, velocity = (
        (solid.position, solid.size, solid.velocity)
        if (solid := item.solid)
        else ((item.x, item.y), (item.width, item.height), (item.vx, item.vy))
    )

    def listed(values: Sequence[float], separator: str = ", ") -> str:
        return separator.join(f"{value:.{digits}f}" for value in values)

    words = [
        f"{'hollow ' if item.stroke else ''}{name_of(item)} {item.handle}{f' ({item.label})' if item.label else ''}",
        f"at ({listed(place)})",
        listed(size, " x "),
    ]
    if item.symmetry:
        words.append(f"{round(math.degrees(item.angle))} deg")
    if solid and solid.shape != SPHERE:
        tilts = (round(math.degrees(angle)) for angle in roll_and_pitch(matrix_of(solid.orientation)[2]))
        words += [f"{name} {degrees} deg" for name, degrees in zip(("roll", "pitch"), tilts, strict=True) if degrees]
    words += [f"{name} {value:.2f}" for name, value in item.attributes.items() if name not in INSTANCE_NAMES]
    if round(math.hypot(*velocity), digits - 1):
        words.append(f"moving ({listed(velocity)})/s")
    words.append(f"p {item.p:.2f}" if item.sighting is Sighting.MEASURED else item.sighting.value)
    if item.sighting is Sighting.IMAGINED and round(radius := SIGMAS_FOR_90_PERCENT * item.position_sigma, digits):
        words.append(f"within {radius:.{digits}f}")
    if why:
        words += [f"route of lesson {item.route}"] if item.route else []
        words += [f"agreement {item.agreement:.2f}"] if is_part else []
        words += [f"runner-up {item.runner_up} {item.runner_up_p:.2f}" if item.runner_up else "no runner-up"]
    return _escaped("  ".join(words))


def _escaped(text: str) -> str:
    """Returns the text with its control characters written out, so that a terminal shows them and does not obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _branches(items: Sequence[Instance], unit: str, why: bool, indent: str = "") -> Iterator[str]:
    for item in items:
        last = item is items[-1]
        yield f"{indent}{'└─' if last else '├─'} {_line(item, unit, why, bool(indent))}"
        yield from _branches(item.parts, unit, why, indent + ("   " if last else "│  "))


def tree(title: str, observation: Observation, why: bool = False) -> str:
    """Formats an observation's objects and their parts as a tree under the title."""
    note = " (over the limit of objects or clutter: some may be missing)" if observation.truncated else ""
    lines = list(_branches(observation.objects, observation.unit, why)) or ["   nothing"]
    for near in observation.near_misses:
        lines.append(_escaped(f"nearly {near.symbol} ({', '.join(map(handle_of, near.tracks))}): {near}"))
    return "\n".join((title + note, *lines))


def crossing(found: Crossing) -> str:
    """Describes a crossing in a line."""
    when, where = f"{found.stamp_ns / NANOSECONDS:.3f} s", f"({cell(found.pose.x)}, {cell(found.pose.y)})"
    return _escaped(f"{when}  {found.zone}: {found.symbol} {handle_of(found.track)} at {where}")


def heading(observation: Observation) -> str:
    """Returns a line with a remembered observation's id, kind, time and time-line."""
    line = f"@{observation.id}  {observation.kind.value} at {observation.time:.3f} s, time-line {observation.timeline}"
    return f"{line}, {clock_text(observation.clock)}" if observation.clock else line


def cell(value: object) -> str:
    """Formats one value for a table, with "-" for None and floats rounded."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".") if abs(value) >= 0.1 else f"{value:.3g}"
    return str(value).lower() if isinstance(value, bool) else _escaped(str(value))


def table(rows: Iterable[dict[str, Any]]) -> str:
    """Formats rows as aligned columns, under a header with every key that occurs."""
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [list(map(_escaped, names)), *([_named_cell(name, row.get(name)) for name in names] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(_padded, line, widths)).rstrip() for line in lines)


def _named_cell(name: str, value: object) -> str:
    """Formats a value. A calendar time is shown as a date, except as `time`, which queries compare with numbers."""
    if name in _TRACK_COLUMNS and isinstance(value, int) and value >= FIRST_RANDOM_NUMBER:
        return handle_of(value)
    is_date = isinstance(value, float) and 1 < value * NANOSECONDS / FIRST_CALENDAR_STAMP_NS < 4 and name != "time"
    return clock_text(value) if is_date and isinstance(value, float) else cell(value)


def _padded(text: str, width: int) -> str:
    """Pads text to a width in a terminal's columns, of which a Chinese character takes two and an accent none."""
    return text + " " * (width - cell_len(text))


def result(found: Result) -> str:
    """Formats a query's result as tables or as a scene tree, followed by any links between groups and any contacts."""
    observations, rows, lines = found.observations, found.rows, []
    keys = [", ".join(map(cell, group.key)) for group in found.groups]
    # Where each group is one row, one table reads better than many.
    if len(found.groups) < len(rows) and found.groups:
        for key, group in zip(keys, found.groups, strict=True):
            lines.append(f"{key}: {len(group.rows)} rows\n{table(rows[row] for row in group.rows)}\n")
    elif rows and (len(observations) != 1 or found.frames or found.groups):
        lines.append(table(rows))
    elif observations:
        steps = f"{len(observations)} steps. The last:\n" if len(observations) > 1 else ""
        lines.append(tree(steps + heading(observations[-1]), observations[-1]))
    lines += [f"{keys[a]} -> {keys[b]}" + f"  ({times} times)" * (times > 1) for a, b, times in found.links]
    contacts = [
        {"contact": " and ".join(map(handle_of, each.tracks)), "time": each.stamp_ns / NANOSECONDS}
        | {"x": each.x, "y": each.y}
        | ({"z": each.z} if found.simulator == MUJOCO else {})
        | {"speed": each.speed}
        for each in found.contacts
    ]
    return "\n".join(lines + [table(contacts)] * bool(contacts)) or "nothing matches"
