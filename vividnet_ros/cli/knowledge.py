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
from vividnet_ros.files import is_standard_output, replace_file

if TYPE_CHECKING:
    from vividnet_ros.learning.editing.knowledge_editor import KnowledgeEditor

# The click type of a file that a command writes.
_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def knowledge() -> None:
    """List, draw, change and share what has been taught."""


def _command(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Returns a decorator that makes a function a subcommand of `knowledge`, with --live, --namespace and --json.

    The function takes the `KnowledgeEditor`. It returns a message, or pairs of a record for JSON and its row for a
    table, or None if there is nothing to print.
    """

    def decorate(function: Callable[..., Any]) -> click.Command:
        @click.pass_obj
        @wraps(function)
        def run(state: Path | None, /, live: bool, namespace: str, as_json: bool, **arguments: Any) -> None:
            from vividnet_ros.cli import output

            with options.system(state, live, namespace) as system:
                outcome = function(system.knowledge, **arguments)
            if outcome is None:
                return
            if isinstance(outcome, str):
                click.echo(json.dumps({"message": outcome}) if as_json else outcome)
            elif as_json:
                click.echo("".join(json.dumps(asdict(record)) + "\n" for record, _ in outcome), nl=False)
            else:
                click.echo(output.table(row for _, row in outcome) if outcome else "Nothing has been taught.")

        return knowledge.command(name)(options.live(options.namespace(options.as_json(run))))

    return decorate


def _write(file: Path, text: str) -> str | None:
    """Writes the file, and returns a message that says so, unless that would end up in the file."""
    replace_file(file, text.encode())
    return None if is_standard_output(file) else f"Wrote {click.format_filename(file)}."


@_command("list")
def list_symbols(editor: "KnowledgeEditor") -> list[tuple[Any, dict[str, Any]]]:
    """List the taught symbols, with their parts and attributes."""

    def row(symbol: Any) -> dict[str, Any]:
        def with_notes(names: tuple[str, ...]) -> str | None:
            notes = ((" (circular)", symbol.circular), (" (inherited)", symbol.inherited))
            return (
                ", ".join(name + "".join(note for note, applies_to in notes if name in applies_to) for name in names)
                or None
            )

        return {
            "symbol": symbol.name,
            "routes": " | ".join(map(" + ".join, symbol.routes)) or f"reads {', '.join(symbol.marks)}",
            "adjectives": with_notes(symbol.adjectives),
            "verbs": with_notes(symbol.verbs),
            "symmetry": symbol.symmetry,
            "attributes": symbol.balance,
        }

    return [(symbol, row(symbol)) for symbol in editor.symbols()]


@_command("history")
def history(editor: "KnowledgeEditor") -> list[tuple[Any, dict[str, Any]]]:
    """List every lesson and edit, with the number to undo it by."""
    return [
        (
            entry,
            {
                "number": entry.number,
                "stands": "yes" if entry.stands else "no",
                "what": entry.summary,
                "said": entry.text,
            },
        )
        for entry in editor.history()
    ]


@_command("graph")
@click.argument("picture", type=_OUTPUT_FILE)
def graph(editor: "KnowledgeEditor", picture: Path) -> str | None:
    """Draw the capsule graph to an SVG file."""
    if picture.suffix.lower() != ".svg":
        raise VividNetError(f"the graph is drawn as SVG, so name a file that ends in .svg, and not {picture}")
    return _write(picture, editor.graph())


@_command("rename")
@click.argument("name")
@click.argument("new_name")
def rename(editor: "KnowledgeEditor", name: str, new_name: str) -> str:
    """Rename a symbol or an attribute."""
    return editor.rename(name, new_name)


@_command("forget")
@click.argument("name")
def forget(editor: "KnowledgeEditor", name: str) -> str:
    """Forget a symbol, a trained primitive, an attribute, or one symbol's attribute, as in door.opening."""
    return editor.forget(name)


@_command("undo")
@click.argument("number", type=click.IntRange(1, 2**63), required=False)
def undo(editor: "KnowledgeEditor", number: int | None) -> str:
    """Take back the lesson or edit with this number, or else the last."""
    return editor.undo(number or 0)


@_command("export")
@click.argument("file", type=_OUTPUT_FILE)
@options.force
def export(editor: "KnowledgeEditor", file: Path, force: bool) -> str | None:
    """Write all lessons and trained primitives to one file, for another robot."""
    options.check_new(file, force)
    return _write(file, editor.to_json())


@_command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_file(editor: "KnowledgeEditor", file: Path) -> str:
    """Add the lessons of an exported file to these."""
    from vividnet_ros.capsules.knowledge import knowledge_codec

    if file.stat().st_size > knowledge_codec.MAX_BYTES:
        raise VividNetError(f"{file} is over the limit of {knowledge_codec.MAX_BYTES >> 20} MB", Status.OVER_LIMIT)
    return editor.add_json(knowledge_codec.to_json(knowledge_codec.from_json(file.read_bytes(), str(file))))
