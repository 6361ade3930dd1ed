"""`learn-physics`, `physics` and `set-physics`: learn the laws, list them, and overrule them."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vividnet_ros.cli import options

if TYPE_CHECKING:
    from vividnet_ros.physics.model.property_report import Property

# The words that `set-physics` accepts in place of a number. An empty value takes a statement back.
_VALUE_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0, "": None}


@click.command("learn-physics")
@options.live
@options.namespace
@options.as_json
@click.pass_obj
def learn_physics(state: Path | None, live: bool, namespace: str, as_json: bool) -> None:
    """Adapt the physics to the motion that is remembered."""
    from vividnet_ros.cli import output

    with options.system(state, live, namespace) as system:
        began = time.perf_counter()
        study = system.learn_physics()
    if as_json:
        output.emit(asdict(study), began)
        return
    errors = f" Its typical error is {study.new_error:.3g}, against {study.old_error:.3g}." if study.old_error else ""
    outcome = "Adopted" if study.adopted else "Nothing changed"
    click.echo(f"{outcome}, after {study.frames} frames of motion: {study.message}.{errors}")


def _show(properties: Sequence["Property"], as_json: bool) -> None:
    """Prints the properties as JSON Lines, or as one table for each subject."""
    from vividnet_ros.cli import output

    if as_json:
        for prop in properties:
            click.echo(json.dumps(asdict(prop)))
        return
    for (subject, description), group in groupby(properties, lambda prop: (prop.subject, prop.description)):
        rows = [
            {
                "property": prop.name,
                "value": prop.value,
                "sigma": prop.sigma or None,
                "basis": prop.basis,
                "evidence": prop.evidence,
            }
            for prop in group
        ]
        click.echo(f"{'kind ' * subject.isdecimal()}{subject}: {description}\n{output.table(rows)}\n")


@click.command()
@options.live
@options.namespace
@options.as_json
@click.pass_obj
def physics(state: Path | None, live: bool, namespace: str, as_json: bool) -> None:
    """List each kind of body's properties, with the evidence for them."""
    with options.system(state, live, namespace) as system:
        _show(system.physics(), as_json)


@click.command("set-physics")
@click.argument("subject")
@click.argument("settings", nargs=-1, required=True, metavar="NAME=VALUE...")
@options.live
@options.namespace
@options.as_json
@click.pass_obj
def set_physics(
    state: Path | None, subject: str, settings: tuple[str, ...], live: bool, namespace: str, as_json: bool
) -> None:
    """State properties of the world, of a kind by its number, or of a symbol.

    For example: set-physics 3 mass=0.17 static=no. NAME= with no value takes a statement back.
    """
    from vividnet_ros.expressions.names import normal_name
    from vividnet_ros.scene.vocabulary import Vocabulary

    values: dict[str, float | None] = {}
    for setting in settings:
        name, equals, text = (part.strip().lower() for part in setting.partition("="))
        if not equals or name in values:
            raise click.UsageError(f"{setting!r} must be NAME=VALUE, with each name given once")
        try:
            values[name] = _VALUE_WORDS[text] if text in _VALUE_WORDS else float(text)
        except ValueError:
            raise click.UsageError(f"the value of {name} is {text!r}, which is not a number, yes or no") from None
    with options.system(state, live, namespace) as system:
        system.set_physics(subject, values)
        stated = system.physics()
        subject = Vocabulary().look_up(normal_name(subject), {prop.subject for prop in stated})
        _show([prop for prop in stated if prop.subject == subject], as_json)
