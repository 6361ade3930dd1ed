"""`query`: replay, predict and fabricate from the command line."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from vividnet_ros.cli import options
from vividnet_ros.errors import VividNetError


def _show(result: dict[str, Any]) -> None:
    from vividnet_ros.cli import printing
    from vividnet_ros.scene.codec import observation_from_json

    observations, rows = result["observations"], result["rows"]
    for group in result["groups"]:
        click.echo(f"{', '.join(map(printing.cell, group['key']))}: {len(group['rows'])} rows")
        click.echo(f"{printing.table(group['rows'])}\n")
    for link in result["links"]:
        click.echo(
            " -> ".join(", ".join(map(printing.cell, result["groups"][link[end]]["key"])) for end in ("from", "to"))
        )
    if rows and not result["groups"] and (len(observations) != 1 or result["frames"]):
        click.echo(printing.table(rows))
    elif observations and not result["groups"]:
        last = observation_from_json(observations[-1])
        steps = f"{len(observations)} steps. The last:\n" if len(observations) > 1 else ""
        click.echo(printing.tree(steps + printing.heading(last), last))
    if result["contacts"]:
        contacts = [
            {
                "contact": "#{} and #{}".format(*own["tracks"]),
                **{name: own[name] for name in ("time", "x", "y", "speed")},
            }
            for own in result["contacts"]
        ]
        click.echo(printing.table(contacts))
    if not (rows or observations):
        click.echo("nothing matches")
    if result["truncated"]:
        click.echo(f"only the first {len(rows)} rows are listed")


@click.command()
@click.argument("texts", nargs=-1, required=True)
@options.live
@click.option(
    "--save", type=click.Path(path_type=Path), help="Draw the result's observations to a folder, a picture or a video."
)
@click.option("--camera", metavar="X,Y,ANGLE", callback=options.numbers(3), help="Draw them from this camera pose.")
@options.namespace
@options.as_json
@click.pass_obj
def query(
    state: Path | None,
    texts: tuple[str, ...],
    live: bool,
    save: Path | None,
    camera: Any,
    namespace: str,
    as_json: bool,
) -> None:
    """Run queries, such as "REPLAY circle FROM latest" or "PREDICT FOR 2s"."""
    from vividnet_ros.cli import printing
    from vividnet_ros.cli.saving import Saver
    from vividnet_ros.scene.codec import observation_from_json
    from vividnet_ros.scene.model import Pose
    from vividnet_ros.scene.render import draw

    if camera and not save:
        raise click.UsageError("--camera chooses the viewpoint of --save, so it needs --save")
    with ExitStack() as stack:
        system = options.system(state, live, namespace)
        stack.enter_context(system)
        saver = stack.enter_context(Saver(save)) if save else None
        for text in texts:
            began = time.perf_counter()
            answer = system.query(text)
            result = answer if isinstance(answer, dict) else answer.to_json()
            if as_json:
                printing.emit(result, began)
            else:
                _show(result)
                if result["frames"] and not save:
                    click.echo(
                        f"{len(result['frames'])} frames were rendered. --save writes them, and --json lists them"
                    )
            if saver:
                scenes = [observation_from_json(observation) for observation in result["observations"]]
                if not scenes:
                    raise VividNetError("the result has no observations to draw. After MAP or GROUP BY, add RENDER")
                span = scenes[-1].time - scenes[0].time
                for picture in draw(scenes, Pose(*camera) if camera else None):
                    saver.add(picture, fps=min(max((len(scenes) - 1) / span, 1), 120) if span > 0 else 30)
