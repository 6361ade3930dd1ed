"""`see`, `watch` and `teach`: the commands that read pictures."""

import time
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vividnet_ros.cli import options

if TYPE_CHECKING:
    from vividnet_ros.system.vividnet import VividNet

_SAVE = click.option(
    "--save", type=click.Path(path_type=Path), help="Save annotated frames to a folder, a picture or a video."
)


def _ready(state: Path | None, device: str, threads: int, memory_budget: float = 0.0) -> "VividNet":
    """A system whose networks are loaded and warm, so that start-up is no part of a reported time."""
    import numpy as np

    from vividnet_ros.compute import tune_process
    from vividnet_ros.system.vividnet import VividNet

    tune_process(threads)
    system = VividNet(state, device=device, memory_budget=memory_budget)
    system.see(np.zeros((480, 640, 3), np.uint8))
    return system


@click.command()
@click.argument("pictures", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--why", is_flag=True, help="Show each instance's route, agreement and runner-up.")
@click.option(
    "--masks", type=click.Path(path_type=Path, file_okay=False), help="Save each instance's pixel mask to this folder."
)
@_SAVE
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
    threads: int,
    device: str,
    as_json: bool,
) -> None:
    """Parse each picture on its own, and store nothing."""
    from vividnet_ros.cli import printing
    from vividnet_ros.cli.saving import Saver, write_picture
    from vividnet_ros.perception.sources import read_picture
    from vividnet_ros.scene.annotate import annotate
    from vividnet_ros.scene.codec import observation_to_json
    from vividnet_ros.scene.render import mask

    with _ready(state, device, threads) as system, Saver(save, list(pictures)) if save else nullcontext() as saver:
        for number, path in enumerate(pictures, 1):
            picture = read_picture(path)
            began = time.perf_counter()
            observation = system.see(picture)
            if as_json:
                printing.emit(observation_to_json(observation), began)
            else:
                click.echo(printing.tree(click.format_filename(path), observation, why))
            if saver:
                saver.add(annotate(picture, observation.objects), path.stem)
            if masks:
                masks.mkdir(parents=True, exist_ok=True)
                for item in observation.walk():
                    write_picture(
                        masks / f"{number:05}-{path.stem}-{item.track}.png",
                        mask(observation, item).astype("uint8") * 255,
                    )


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--fps", type=float, help="The frame rate. [default: a video's own, or 30]")
@click.option(
    "--memory-budget", type=float, default=0.0, metavar="MB", help="Thin the oldest history to stay within this."
)
@_SAVE
@options.threads
@options.device
@options.as_json
@click.pass_obj
def watch(
    state: Path | None,
    sources: tuple[str, ...],
    fps: float | None,
    memory_budget: float,
    save: Path | None,
    threads: int,
    device: str,
    as_json: bool,
) -> None:
    """Track and remember videos, folders of frames, pictures or webcams.

    Each source is one episode. A webcam is named by its number, and Ctrl-C ends it.
    """
    from vividnet_ros.cli import printing
    from vividnet_ros.cli.saving import Saver
    from vividnet_ros.perception.sources import open_footage
    from vividnet_ros.scene.annotate import annotate
    from vividnet_ros.scene.codec import observation_to_json
    from vividnet_ros.scene.model import NANOSECONDS

    # A mistake in the last source should not show only after the first has been remembered.
    for source in sources:
        open_footage(source, fps)
    with (
        _ready(state, device, threads, memory_budget) as system,
        Saver(save, list(map(Path, sources))) if save else nullcontext() as saver,
    ):
        for source in sources:
            footage, name, tracks, last = open_footage(source, fps), click.format_filename(source), set[int](), None
            try:
                with printing.progress(quiet=as_json) as bar:
                    for stamp_ns, picture in bar.track(footage.frames, footage.length, description=name):
                        began = time.perf_counter()
                        last = system.watch(picture, stamp_ns / NANOSECONDS, name)
                        tracks.update(item.track for item in last.objects)
                        if as_json:
                            printing.emit(observation_to_json(last), began)
                        if saver:
                            saver.add(annotate(picture, last.objects), fps=footage.fps)
            finally:
                if last and not as_json:
                    summary = f"{name}: episode {last.episode}, {last.sequence + 1} frames, {len(tracks)} tracks"
                    click.echo(printing.tree(f"{summary}. The last frame:\n{printing.heading(last)}", last))


@click.command()
@click.argument("picture", type=click.Path(path_type=Path))
@click.argument("answer")
@click.option(
    "--box",
    metavar="X0,Y0,X1,Y1",
    callback=options.numbers(4),
    help="Use only the objects whose centres lie in this box.",
)
@_SAVE
@options.device
@options.as_json
@click.pass_obj
def teach(
    state: Path | None, picture: Path, answer: str, box: Any, save: Path | None, device: str, as_json: bool
) -> None:
    """Say what is in a picture: teach ship.png "this is a ship", or "this door is opening"."""
    from vividnet_ros.cli import printing
    from vividnet_ros.cli.saving import Saver
    from vividnet_ros.perception.sources import read_picture
    from vividnet_ros.scene.annotate import annotate

    pixels = read_picture(picture)
    with _ready(state, device, 1) as system, Saver(save, [picture]) if save else nullcontext() as saver:
        began = time.perf_counter()
        learnt = system.teach(pixels, answer, box)
        ended, observation = time.perf_counter(), system.see(pixels)
        if as_json:
            printing.emit(asdict(learnt), began, ended)
        else:
            click.echo(printing.tree(learnt.message, observation))
        if saver:
            saver.add(annotate(pixels, observation.objects), picture.stem)
