"""`knowledge`: list, draw, rename, undo, forget, export and import what has been taught."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vividnet_ros.cli import options
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import replace_file

if TYPE_CHECKING:
    from vividnet_ros.learning.shelf import Shelf

_TO_WRITE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def knowledge() -> None:
    """List, draw, change and share what has been taught."""


def _command(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    """A command whose function takes the shelf, and returns either a message or records with their table."""

    def decorate(function: Callable[..., Any]) -> click.Command:
        @click.pass_obj
        @wraps(function)
        def run(state: Path | None, /, live: bool, namespace: str, as_json: bool, **arguments: Any) -> None:
            from vividnet_ros.cli import printing

            with options.system(state, live, namespace) as system:
                outcome = function(system.knowledge, **arguments)
            if isinstance(outcome, str):
                click.echo(json.dumps({"message": outcome}) if as_json else outcome)
            elif as_json:
                click.echo("".join(json.dumps(asdict(record)) + "\n" for record, _ in outcome), nl=False)
            else:
                click.echo(printing.table(row for _, row in outcome) if outcome else "Nothing has been taught.")

        return knowledge.command(name)(options.live(options.namespace(options.as_json(run))))

    return decorate


@_command("list")
def list_symbols(shelf: "Shelf") -> list[tuple[Any, dict[str, Any]]]:
    """List the taught symbols, with their parts and attributes."""

    def row(own: Any) -> dict[str, Any]:
        def marked(names: tuple[str, ...]) -> str | None:
            notes = ((" (circular)", own.circular), (" (inherited)", own.inherited))
            return ", ".join(name + "".join(note for note, some in notes if name in some) for name in names) or None

        return {
            "symbol": own.name,
            "routes": " | ".join(map(" + ".join, own.routes)) or f"reads {', '.join(own.marks)}",
            "adjectives": marked(own.adjectives),
            "verbs": marked(own.verbs),
            "symmetry": own.symmetry,
            "attributes": own.balance,
        }

    return [(own, row(own)) for own in shelf.symbols()]


@_command("history")
def history(shelf: "Shelf") -> list[tuple[Any, dict[str, Any]]]:
    """List every lesson and edit, with the number to undo it by."""
    return [
        (own, {"number": own.number, "stands": "yes" if own.stands else "no", "what": own.summary, "said": own.text})
        for own in shelf.history()
    ]


@_command("graph")
@click.argument("picture", type=_TO_WRITE)
def graph(shelf: "Shelf", picture: Path) -> str:
    """Draw the capsule graph to an SVG file."""
    if picture.suffix.lower() != ".svg":
        raise VividNetError(f"the graph is drawn as SVG, so name a file that ends in .svg, and not {picture}")
    picture.write_text(shelf.graph(), encoding="utf-8")
    return f"Wrote {click.format_filename(picture)}."


@_command("rename")
@click.argument("name")
@click.argument("new_name")
def rename(shelf: "Shelf", name: str, new_name: str) -> str:
    """Rename a symbol or an attribute."""
    return shelf.rename(name, new_name)


@_command("forget")
@click.argument("name")
def forget(shelf: "Shelf", name: str) -> str:
    """Forget a symbol, a trained primitive, an attribute, or one symbol's attribute, as in door.opening."""
    return shelf.forget(name)


@_command("undo")
@click.argument("number", type=click.IntRange(1, 2**63), required=False)
def undo(shelf: "Shelf", number: int | None) -> str:
    """Take back the lesson or edit with this number, or else the last."""
    return shelf.undo(number or 0)


@_command("export")
@click.argument("file", type=_TO_WRITE)
@options.force
def export(shelf: "Shelf", file: Path, force: bool) -> str:
    """Write all lessons and trained primitives to one file, for another robot."""
    options.check_new(file, force)
    replace_file(file, shelf.to_json().encode())
    return f"Wrote {click.format_filename(file)}."


@_command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_file(shelf: "Shelf", file: Path) -> str:
    """Add the lessons of an exported file to these."""
    from vividnet_ros.capsules import archive

    if file.stat().st_size > archive.MOST_BYTES:
        raise VividNetError(f"{file} is over the limit of {archive.MOST_BYTES >> 20} MB", Status.OVER_LIMIT)
    return shelf.add_json(archive.to_json(archive.from_json(file.read_bytes(), str(file))))
