"""`see`, `watch` and `teach`: the commands that read pictures."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vividnet_ros.cli import options
from vividnet_ros.errors import VividNetError

if TYPE_CHECKING:
    from vividnet_ros.scene.model import Observation
    from vividnet_ros.scene.planar.polygons import Array
    from vividnet_ros.system.vividnet import VividNet

# The --save option of all three commands.
_SAVE_OPTION = click.option(
    "--save", type=click.Path(path_type=Path), help="Save annotated frames to a folder, a picture or a video."
)


@contextmanager
def _warm_system(
    state: Path | None, threads: int, calibration: Path | None, heights: str, **settings: Any
) -> Iterator[tuple["VividNet", Callable[["Observation", "Array"], "Array"]]]:
    """Yields the system, and a function that annotates a picture with its observation.

    The system has already parsed a disc with a mark on it, so that start-up is no part of a reported time.
    """
    import cv2
    import numpy as np

    from vividnet_ros.compute import tune_process
    from vividnet_ros.perception.camera.calibration_file import load
    from vividnet_ros.perception.camera.rig import parse_heights
    from vividnet_ros.perception.camera.top_view import annotated
    from vividnet_ros.system.vividnet import VividNet

    tune_process(threads)
    placement = load(calibration) if calibration else None
    with VividNet(state, calibration=calibration, heights=parse_heights(heights), **settings) as system:
        width, height = (placement.lens.width, placement.lens.height) if placement else (640, 480)
        picture, x, y = np.zeros((height, width, 3), np.uint8), width // 2, height // 2
        cv2.circle(picture, (x, y), y // 6, (255, 255, 255), -1)
        system.see(cv2.line(picture, (x, y - y // 12), (x, y + y // 12), (0, 0, 0), 1 + y // 60))
        yield system, partial(annotated, placement=placement)


@click.command()
@click.argument("pictures", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--why", is_flag=True, help="Show each instance's route, agreement and runner-up.")
@click.option(
    "--masks", type=click.Path(path_type=Path, file_okay=False), help="Save each instance's pixel mask to this folder."
)
@_SAVE_OPTION
@options.calibration
@options.heights
@options.threads
@options.device
@options.as_json
@click.pass_obj
def see(
    state: Path | None,
    pictures: tuple[Path, ...],
    why: bool,
    masks: Path | None,
    save: Path | None,
    calibration: Path | None,
    heights: str,
    threads: int,
    device: str,
    as_json: bool,
) -> None:
    """Parse each picture on its own, and store nothing."""
    from vividnet_ros.cli import output
    from vividnet_ros.cli.picture_output import PictureSaver, write_picture
    from vividnet_ros.perception.io.sources import read_picture
    from vividnet_ros.scene.codec import observation_to_json
    from vividnet_ros.scene.drawing.render import mask

    with (
        _warm_system(state, threads, calibration, heights, device=device) as (system, annotated),
        PictureSaver(save, list(pictures)) if save else nullcontext() as saver,
    ):
        for number, path in enumerate(pictures, 1):
            picture = read_picture(path)
            began = time.perf_counter()
            observation = system.see(picture)
            if as_json:
                output.emit(observation_to_json(observation), began)
            else:
                click.echo(output.tree(click.format_filename(path), observation, why))
            if saver:
                saver.add(annotated(observation, picture), path.stem)
            if masks:
                masks.mkdir(parents=True, exist_ok=True)
                for item in observation.walk():
                    write_picture(
                        masks / f"{number:05}-{path.stem}-{item.track}.png",
                        mask(observation, item).astype("uint8") * 255,
                    )


@click.command()
@click.argument("sources", nargs=-1, required=True)
@options.footage
@click.option(
    "--memory-budget", type=float, default=0.0, metavar="MB", help="Thin the oldest history to stay within this."
)
@_SAVE_OPTION
@options.calibration
@options.heights
@options.threads
@options.device
@options.as_json
@click.pass_obj
def watch(
    state: Path | None,
    sources: tuple[str, ...],
    fps: float | None,
    topic: str | None,
    memory_budget: float,
    save: Path | None,
    calibration: Path | None,
    heights: str,
    threads: int,
    device: str,
    as_json: bool,
) -> None:
    """Track and remember videos, folders of frames, pictures, bags or webcams.

    Each source is one episode. A webcam is named by its number, and Ctrl-C ends it.
    """
    from vividnet_ros.cli import output
    from vividnet_ros.cli.picture_output import PictureSaver
    from vividnet_ros.perception.io.odd_frames import without_odd_frames
    from vividnet_ros.perception.io.sources import open_source
    from vividnet_ros.physics.prediction.warm_up import warm_up
    from vividnet_ros.scene.codec import observation_to_json
    from vividnet_ros.scene.model import NANOSECONDS

    # A mistake in the last source should not show only after the first has been remembered.
    for source in sources:
        open_source(source, fps, topic)
    # Hidden objects follow the physics, whose start-up is no part of the first frame's time.
    warm_up(estimator=False)
    with (
        _warm_system(state, threads, calibration, heights, device=device, memory_budget=memory_budget) as (
            system,
            annotated,
        ),
        PictureSaver(save, list(map(Path, sources))) if save else nullcontext() as saver,
    ):
        for source in sources:
            frame_source, name = open_source(source, fps, topic), click.format_filename(source)
            tracks, episodes, last = set[int](), set[int | None](), None
            try:
                with output.progress(quiet=as_json) as bar:
                    frames = output.counted(bar, frame_source.frames, frame_source.length, description=name)
                    for stamp_ns, picture in without_odd_frames(frames, frame_source.skipped):
                        began = time.perf_counter()
                        last = system.watch(picture, Fraction(stamp_ns, NANOSECONDS), name)
                        episodes.add(last.episode)
                        tracks.update(item.track for item in last.objects)
                        if as_json:
                            output.emit(observation_to_json(last), began)
                        if saver:
                            saver.add(annotated(last, picture), fps=frame_source.fps)
                if not last:
                    raise VividNetError(f"{name} gave no frame that could be decoded")
            finally:
                if frame_source.skipped:
                    click.echo(f"{name}:{frame_source.skip_report()}", err=True)
                if len(episodes) > 1:
                    click.echo(
                        f"{name}: {len(episodes)} episodes, since its stamps go back or its size changes.", err=True
                    )
                if last and not as_json:
                    summary = f"{name}: episode {last.episode}, {last.sequence + 1} frames, {len(tracks)} tracks"
                    click.echo(output.tree(f"{summary}. The last frame:\n{output.heading(last)}", last))


@click.command()
@click.argument("picture", type=click.Path(path_type=Path))
@click.argument("answer")
@click.option(
    "--box",
    metavar="X0,Y0,X1,Y1",
    callback=options.numbers(4),
    help="Use only the objects in this box, which is in metres with a calibration.",
)
@click.option("--marks", is_flag=True, help="Use only the marks, and not what they are printed on.")
@_SAVE_OPTION
@options.calibration
@options.heights
@options.device
@options.as_json
@click.pass_obj
def teach(
    state: Path | None,
    picture: Path,
    answer: str,
    box: Any,
    marks: bool,
    save: Path | None,
    calibration: Path | None,
    heights: str,
    device: str,
    as_json: bool,
) -> None:
    """Say what is in a picture: teach ship.png "this is a ship", or "this door is opening"."""
    from vividnet_ros.cli import output
    from vividnet_ros.cli.picture_output import PictureSaver
    from vividnet_ros.perception.io.sources import read_picture

    pixels = read_picture(picture)
    with (
        _warm_system(state, 1, calibration, heights, device=device) as (system, annotated),
        PictureSaver(save, [picture]) if save else nullcontext() as saver,
    ):
        began = time.perf_counter()
        learnt = system.teach(pixels, answer, box, marks=marks)
        ended, observation = time.perf_counter(), system.see(pixels)
        if as_json:
            output.emit(asdict(learnt), began, ended)
        else:
            click.echo(output.tree(learnt.message, observation))
        if saver:
            saver.add(annotated(observation, pixels), picture.stem)
