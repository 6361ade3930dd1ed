"""`see`, `watch` and `teach`: the commands that read pictures."""

import time
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from vividnet_ros.cli import options

# The --save option of all three commands.
_SAVE_OPTION = click.option(
    "--save", type=click.Path(path_type=Path), help="Save annotated frames to a folder, a picture or a video."
)


@click.command()
@click.argument("pictures", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--why",
    is_flag=True,
    help="Show each instance's route, agreement and runner-up. With --masks, save the crop that it matched.",
)
@click.option(
    "--masks", type=click.Path(path_type=Path, file_okay=False), help="Save each instance's pixel mask to this folder."
)
@_SAVE_OPTION
@options.camera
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
    camera: options.CameraOptions,
    threads: int,
    device: str,
    as_json: bool,
) -> None:
    """Parse each picture on its own, and store nothing."""
    from vividnet_ros.cli import output
    from vividnet_ros.cli.frame_reader import FrameReader
    from vividnet_ros.cli.picture_output import PictureSaver, write_picture
    from vividnet_ros.files import replace_file
    from vividnet_ros.scene.codec import observation_to_json
    from vividnet_ros.scene.drawing.render import mask

    with (
        FrameReader(state, threads, camera, device=device) as reader,
        PictureSaver(save, reader.inputs(pictures)) if save else nullcontext() as saver,
    ):
        for number, (path, frame) in enumerate(zip(pictures, reader.stills(pictures), strict=True), 1):
            began = time.perf_counter()
            observation = reader.see(frame, path)
            if as_json:
                output.emit(observation_to_json(observation), began)
            else:
                click.echo(output.tree(click.format_filename(path), observation, why))
            if saver:
                saver.add(reader.annotated(observation, frame), path.stem)
            if masks:
                masks.mkdir(parents=True, exist_ok=True)
                for item in observation.walk():
                    write_picture(
                        masks / f"{number:05}-{path.stem}-{item.track}.png",
                        mask(observation, item).astype("uint8") * 255,
                    )
                    if why and (crop := reader.system.knowledge.matched_crop(item)):
                        replace_file(masks / f"{number:05}-{path.stem}-{item.track}-why.webp", crop)


@click.command()
@click.argument("sources", nargs=-1, required=True)
@options.footage
@click.option(
    "--memory-budget", type=float, default=0.0, metavar="MB", help="Thin the oldest history to stay within this."
)
@click.option(
    "--detections", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE",
    help="Another detector's boxes in place of ours: JSON Lines, with a list for each frame.",
)  # fmt: skip
@click.option("--start", metavar="TIME", help="The calendar time of the first frame. [default: when it is watched]")
@click.option("--photos/--no-photos", default=True, help="Keep a small photo of each track's first and last sighting.")
@click.option("--fixed", is_flag=True, help="The camera never moves.")
@click.option(
    "--belt", metavar="X,Y,LENGTH,WIDTH,HEADING", callback=options.numbers(5), help="A conveyor, by its centre."
)
@click.option("--belt-speed", type=float, help="The conveyor's speed. [default: estimated]")
@click.option(
    "--zones", default="", metavar="NAME=X,Y,X,Y…;…", help="Report each object that crosses these lines or regions."
)
@_SAVE_OPTION
@options.camera
@options.threads
@options.device
@options.as_json
@click.pass_obj
def watch(
    state: Path | None,
    /,
    sources: tuple[str, ...],
    fps: float | None,
    topic: str | None,
    memory_budget: float,
    detections: Path | None,
    start: str | None,
    zones: str,
    save: Path | None,
    camera: options.CameraOptions,
    threads: int,
    device: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Track and remember videos, folders of frames, pictures, bags or webcams.

    Each source is one episode. A webcam is named by its number, and Ctrl-C ends it.
    """
    from vividnet_ros.cli import output
    from vividnet_ros.cli.frame_reader import FrameReader, with_detections
    from vividnet_ros.cli.picture_output import PictureSaver
    from vividnet_ros.memory.crossings import parse_zones
    from vividnet_ros.perception.io.detection_file import read_detections
    from vividnet_ros.perception.io.odd_frames import without_odd_frames
    from vividnet_ros.physics.prediction.warm_up import warm_up
    from vividnet_ros.scene.clock import clock_of
    from vividnet_ros.scene.codec import observation_to_json

    clock, lines = None if start is None else clock_of(start), iter(read_detections(detections) if detections else ())
    settings |= {"device": device, "memory_budget": memory_budget, "zones": parse_zones(zones)}
    with (
        FrameReader(state, threads, camera, **settings) as reader,
        PictureSaver(save, reader.inputs(sources)) if save else nullcontext() as saver,
    ):
        reader.check_sources(sources, fps, topic)
        # Hidden objects follow the physics, whose start-up is no part of the first frame's time.
        warm_up(estimator=False)
        for source in sources:
            frame_source, name = reader.open(source, fps, topic), click.format_filename(source)
            tracks, episodes, last = set[int](), set[int | None](), None
            try:
                with output.progress(quiet=as_json) as bar:
                    read = with_detections(frame_source, lines, detections) if detections else frame_source.whole_frames
                    frames = output.counted(bar, read, frame_source.length, description=name)
                    usable = without_odd_frames(frames, frame_source.skipped)
                    for frame, last, began in reader.watch(usable, name, frame_source, clock):
                        episodes.add(last.episode)
                        tracks.update(item.track for item in last.objects)
                        crossings = reader.system.crossings()
                        if as_json:
                            listed = {"crossings": list(map(asdict, crossings))} if zones else {}
                            output.emit(observation_to_json(last) | listed, began)
                        for crossing in () if as_json else crossings:
                            click.echo(output.crossing(crossing))
                        if saver:
                            saver.add(reader.annotated(last, frame), fps=frame_source.fps)
            finally:
                if report := frame_source.skip_report():
                    click.echo(f"{name}:{report}", err=True)
                if len(episodes) > 1:
                    click.echo(
                        f"{name}: {len(episodes)} episodes, since its stamps go back or its size changes.", err=True
                    )
                if last and not as_json:
                    summary = f"{name}: episode {last.episode}, {last.sequence + 1} frames, {len(tracks)} tracks"
                    click.echo(output.tree(f"{summary}. The last frame:\n{output.heading(last)}", last))
            clock = last.clock + 1 / frame_source.fps if clock and last and last.clock else None
        if detections and (skipped := reader.system.skipped_detections):
            click.echo(f"Skipped boxes: {', '.join(f'{count} {cause}' for cause, count in skipped.items())}.", err=True)
        if unused := sum(1 for _ in lines):
            click.echo(f"{detections} has {unused} more lines than there were frames.", err=True)


@click.command()
@click.argument("picture", type=click.Path(path_type=Path))
@click.argument("answer")
@click.option(
    "--box",
    metavar="X0,Y0,X1,Y1",
    callback=options.numbers(4),
    help="Use only the objects in this box, which is in pixels, or in metres for calibrated shapes with no depth.",
)
@click.option("--marks", is_flag=True, help="Use only the marks, and not what they are printed on.")
@_SAVE_OPTION
@options.camera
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
    camera: options.CameraOptions,
    device: str,
    as_json: bool,
) -> None:
    """Say what is in a picture: teach ship.png "this is a ship", or "this door is opening"."""
    from vividnet_ros.cli import output
    from vividnet_ros.cli.frame_reader import FrameReader
    from vividnet_ros.cli.picture_output import PictureSaver

    with (
        FrameReader(state, 1, camera, device=device) as reader,
        PictureSaver(save, reader.inputs([picture])) if save else nullcontext() as saver,
    ):
        (frame,) = reader.stills([picture])
        began = time.perf_counter()
        learnt = reader.system.teach(frame.picture, answer, box, marks=marks, depth=frame.depth, mask=reader.mask)
        if as_json:
            output.emit(asdict(learnt), began)
        if as_json and not saver:
            return
        observation = reader.see(frame, picture)
        if not as_json:
            click.echo(output.tree(learnt.message, observation))
        if saver:
            saver.add(reader.annotated(observation, frame), picture.stem)
