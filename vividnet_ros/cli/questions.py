"""`questions` and `answer`: the robot's open questions, without a console."""

import time
from dataclasses import asdict
from pathlib import Path

import click

from vividnet_ros.cli import options
from vividnet_ros.scene.handles import handle_of


@click.command()
@options.live
@options.namespace
@options.as_json
@click.pass_obj
def questions(state: Path | None, live: bool, namespace: str, as_json: bool) -> None:
    """List the open questions about what has been watched."""
    from vividnet_ros.cli import output

    with options.system(state, live, namespace) as system:
        began, asked = time.perf_counter(), system.questions()
    for question in asked if as_json else ():
        output.emit({"id": question.id, "text": question.text, "tracks": question.tracks}, began)
    if not as_json:
        rows = [{"id": each.id, "tracks": " ".join(map(handle_of, each.tracks)), "text": each.text} for each in asked]
        click.echo(output.table(rows) if rows else "no question is open")


@click.command()
@click.argument("number", metavar="ID", type=int)
@click.argument("text")
@options.live
@options.namespace
@options.as_json
@click.pass_obj
def answer(state: Path | None, number: int, text: str, live: bool, namespace: str, as_json: bool) -> None:
    """Answer one of the `questions`: answer ID "this is a valve"."""
    from vividnet_ros.cli import output

    with options.system(state, live, namespace) as system:
        began, learnt = time.perf_counter(), system.answer(number, text)
    if as_json:
        output.emit(asdict(learnt), began)
    else:
        click.echo(output.cell(learnt.message))
