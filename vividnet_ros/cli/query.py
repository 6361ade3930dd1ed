"""`query` and `export`: replay, predict and fabricate from the command line."""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vividnet_ros.cli import options
from vividnet_ros.errors import VividNetError

if TYPE_CHECKING:
    from vividnet_ros.cli.picture_output import PictureSaver
    from vividnet_ros.memory.replay.result import Result
    from vividnet_ros.scene.model import Observation


def _save(result: "Result", saver: "PictureSaver", camera: Any) -> None:
    """Saves the result's photos and frames, or draws its observations if it has none or a `camera` pose is given."""
    from vividnet_ros.scene.drawing.render import draw
    from vividnet_ros.scene.model import Pose

    for photo in result.photos:
        saver.add(photo.picture(), f"{photo.track}-{'last' if photo.last else 'first'}")
    if result.photos and not result.frames:
        return
    if not (scenes := result.observations):
        raise VividNetError("the result has no observations to draw. After MAP or GROUP BY, add RENDER")
    if result.frames and not camera:
        pictures: Iterable[Any] = result.pictures()
    else:
        pictures = draw(scenes, Pose(*camera) if camera else None)
    span = scenes[-1].time - scenes[0].time
    for picture in pictures:
        saver.add(picture, fps=min(max((len(scenes) - 1) / span, 1), 120) if span > 0 else 30)


@click.command()
@click.argument("texts", nargs=-1)
@options.live
@click.option("--page", default="", help="Go on from the next_page of an earlier result of the same query.")
@click.option(
    "--save", type=click.Path(path_type=Path), help="Draw the result's observations to a folder, a picture or a video."
)
@click.option(
    "--viewpoint", "camera", metavar="X,Y,ANGLE", callback=options.numbers(3), help="Draw them from this camera pose."
)
@options.namespace
@options.as_json
@click.pass_obj
def query(
    state: Path | None,
    texts: tuple[str, ...],
    live: bool,
    page: str,
    save: Path | None,
    camera: Any,
    namespace: str,
    as_json: bool,
) -> None:
    """Run queries, such as "REPLAY circle FROM latest" or "PREDICT FOR 2s".

    With none, it reads one from each line of a prompt, or of standard input.
    """
    from vividnet_ros.cli import output
    from vividnet_ros.cli.picture_output import PictureSaver
    from vividnet_ros.cli.query_prompt import run_prompt
    from vividnet_ros.system.state import state_folder

    if camera and not save:
        raise click.UsageError("--viewpoint needs --save")
    if page and len(texts) != 1:
        raise click.UsageError("--page goes with one query")
    prompting = not texts and sys.stdin.isatty()
    with ExitStack() as stack:
        system = options.system(state, live, namespace)
        stack.enter_context(system)
        saver = stack.enter_context(PictureSaver(save)) if save else None

        def run(text: str, page: str) -> str:
            """Runs one query, prints and saves its result, and returns the token of the next page."""
            began = time.perf_counter()
            result = system.query(text, page=page)
            if as_json:
                output.emit(result.to_json(), began)
            else:
                click.echo(output.result(result))
                if result.frames and not save:
                    click.echo(f"{len(result.frames)} frames were rendered. --save writes them, and --json lists them")
                if result.photos and not save:
                    click.echo(f"{len(result.photos)} photos. --save FOLDER writes them, and --json lists them")
                if result.next_page:
                    way = 'type "more"' if prompting else f"add --page {result.next_page}, or use `export`"
                    click.echo(f"more rows follow: {way}")
            if saver:
                _save(result, saver, camera)
            return result.next_page

        if prompting:
            run_prompt(run, state_folder(state) / "query_history")
        else:
            lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape") if not texts else ()
            for text in texts or (line for line in lines if line.strip()):
                run(text, page)


def _lines(pages: Iterable["Result"]) -> Iterator[str]:
    """Yields a JSON line for each observation, or for each row of a page that has no observations."""
    from vividnet_ros.scene.codec import observation_to_json

    for page in pages:
        for record in map(observation_to_json, page.observations) if page.observations else page.rows:
            yield json.dumps(record, separators=(",", ":")) + "\n"


def _as_mjcf(system: Any, text: str) -> tuple["Observation", str]:
    """Returns the last observation of a query's result, and that scene as MJCF."""
    from vividnet_ros.physics.estimation.belief import PAST_FRAMES
    from vividnet_ros.physics.spatial.extra import require_mujoco
    from vividnet_ros.scene.model import Kind

    require_mujoco()
    from vividnet_ros.physics.spatial.export import scene_as_mjcf

    scene, past = None, []
    for page in system.pages(text):
        scene = page.observations[-1] if page.observations else scene
    if not scene:
        raise VividNetError("the query's result has no observation to export")
    if scene.kind is Kind.PREDICTED:
        past = system.replay(origin=scene).observations
    elif scene.source:
        test = f"episode = {scene.episode} AND time <= {scene.time!r}"
        newest = system.replay(origin="perceived", where=test, order_by="time", descending=True, limit=PAST_FRAMES)
        frames = sorted(newest.observations, key=lambda frame: frame.stamp_ns)
        past = frames if frames and frames[-1].stamp_ns == scene.stamp_ns else []
    return scene, scene_as_mjcf(scene, past, system._physics_model())


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.argument("text", default="")
@options.force
@options.live
@options.namespace
@click.pass_obj
def export(state: Path | None, file: Path, text: str, force: bool, live: bool, namespace: str) -> None:
    """Write all of memory, or every page of one query's result, as JSON Lines, or one scene for MuJoCo.

    A line is an observation, or after MAP or GROUP BY a row. The file "-" is standard output. A file that ends in .xml
    gets the query's last observation, or else the latest, as MJCF.
    """
    from vividnet_ros.cli import output
    from vividnet_ros.files import is_standard_output, replacing

    if file.suffix.lower() == ".xml":
        options.check_new(file, force)
        with options.system(state, live, namespace) as system:
            scene, model = _as_mjcf(system, text or "REPLAY FROM latest")
        with replacing(file) as draft:
            draft.write(model.encode())
        count = len(scene.objects)
        click.echo(f"Wrote @{scene.id}, with {count} object{'s' * (count != 1)}, to {click.format_filename(file)}.")
        return
    text = text or "REPLAY FROM all"
    if str(file) == "-" or is_standard_output(file):
        with options.system(state, live, namespace) as system:
            sys.stdout.writelines(_lines(system.pages(text)))
        sys.stdout.flush()
        return
    options.check_new(file, force)
    count = 0
    with options.system(state, live, namespace) as system, replacing(file) as draft, output.progress() as bar:
        for line in output.counted(bar, _lines(system.pages(text)), description=file.name):
            draft.write(line.encode())
            count += 1
    click.echo(f"Wrote {count} lines to {click.format_filename(file)}.")
