"""Passes pictures and their depth to a `VividNet` for `see`, `watch` and `teach`, with start-up done beforehand."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from vividnet_ros.capsules.appearance.models.loading import Models
from vividnet_ros.cli.options import CameraOptions
from vividnet_ros.compute import tune_process
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.calibration_file import load
from vividnet_ros.perception.camera.lens_file import load_lens
from vividnet_ros.perception.camera.rig import OBJECTS_PROFILE, parse_heights
from vividnet_ros.perception.camera.top_view import annotated
from vividnet_ros.perception.io.depth_images import read_depth
from vividnet_ros.perception.io.images import SourceFrame
from vividnet_ros.perception.io.sources import (
    PICTURE_SUFFIXES,
    FrameSource,
    check_depth_path,
    depth_file,
    open_source,
    read_picture,
)
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.system.vividnet import VividNet


def with_detections(source: FrameSource, lines: Iterator[str], path: Path) -> Iterator[SourceFrame]:
    """Yields the source's frames, each with the next line of detections. One that cannot be decoded uses a line too."""
    skipped = 0
    for frame in source.whole_frames:
        if (line := next(islice(lines, source.skipped.total() - skipped, None), None)) is None:
            raise VividNetError(f"{path} has fewer lines than there are frames. A frame with no detection needs []")
        yield frame._replace(detections=json.loads(line))
        skipped = source.skipped.total()


class FrameReader:
    """Holds the `system`, which has parsed a picture before any is timed, so that start-up is in no reported time."""

    def __init__(self, state: Path | None, threads: int, camera: CameraOptions, **settings: Any) -> None:
        tune_process(threads)
        self._camera, self._warm, self._models = camera, False, Models(camera.models, settings["device"])
        self._placement = load(camera.calibration) if camera.calibration else None
        self._lens = load_lens(camera.lens) if camera.lens else None
        self.mask = read_picture(camera.mask) if camera.mask else None
        heights = parse_heights(camera.heights)
        self.system = VividNet(
            state,
            calibration=camera.calibration,
            heights=heights,
            profile=camera.profile,
            models=camera.models,
            roi=camera.roi or (),
            **settings,
        )
        self.system.camera_setup.lens, self.system.camera_setup.has_depth = self._lens, bool(camera.depth)

    def __enter__(self) -> "FrameReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.system.close()

    def inputs(self, sources: Iterable[str | Path]) -> list[Path]:
        """Returns the paths that no output may overwrite."""
        return [Path(path) for path in (*sources, self._camera.depth, self._camera.mask) if path]

    def stills(self, paths: Sequence[Path]) -> Iterator[SourceFrame]:
        """Yields each picture with its depth."""
        depth = Path(self._camera.depth) if self._camera.depth else None
        if depth:
            check_depth_path(depth, len(paths))
        for path in paths:
            frame = SourceFrame(0, read_picture(path), read_depth(depth_file(depth, path)) if depth else None)
            self._prepare(frame)
            yield frame

    def see(self, frame: SourceFrame, path: Path) -> Observation:
        """Parses one of the `stills`. A fault in its depth is reported with the picture's name."""
        try:
            return self.system.see(frame.picture, depth=frame.depth, mask=self.mask)
        except VividNetError as error:
            if frame.depth is None:
                raise
            raise VividNetError(f"{click.format_filename(path)}: {error}", error.status) from None

    def check_sources(self, sources: Sequence[str], fps: float | None, topic: str | None) -> None:
        """Opens every source, so that a mistake in the last does not show only after the first has been remembered."""
        for source in sources:
            self.open(source, fps, topic)
        pictures = [Path(source) for source in sources if Path(source).suffix.lower() in PICTURE_SUFFIXES]
        if self._camera.depth and pictures:
            check_depth_path(Path(self._camera.depth), len(pictures))
            for picture in pictures:
                check_depth_path(depth_file(Path(self._camera.depth), picture), 1)

    def open(self, source: str, fps: float | None, topic: str | None) -> FrameSource:
        return open_source(source, fps, topic, self._camera.depth, self._lens)

    def watch(
        self, frames: Iterable[SourceFrame], name: str, source: FrameSource, start: float | None = None
    ) -> Iterator[tuple[SourceFrame, Observation, float]]:
        """Tracks a source's frames, and yields each with its observation and the time at which its work began.

        A depth camera's frames are read from the first that has depth. One whose depth is refused is skipped.
        `start` is the calendar time of the first frame, and any further episode follows straight on.
        """
        started, cause = False, ""
        self.system.camera_setup.lens, self.system.wait_for_models = self._lens, not source.live
        for frame in frames:
            if frame.why_no_depth and not started:
                cause = cause or frame.why_no_depth
                continue
            self._prepare(frame)
            began = time.perf_counter()
            try:
                seen = self.system.watch(
                    frame.picture,
                    Fraction(frame.stamp_ns, NANOSECONDS),
                    name,
                    depth=frame.depth,
                    mask=self.mask,
                    detections=frame.detections,
                    start=start,
                )
            except VividNetError as error:
                if not self._camera.depth or error.status in (Status.BUSY, Status.FAILED):
                    raise
                cause = str(error)
                source.skipped[cause] += 1
                continue
            started, start = True, start and seen.clock and seen.clock + 1 / source.fps
            yield frame, seen, began
        if not started:
            raise VividNetError(f"{name}: {cause}" if cause else f"{name} gave no frame that could be decoded")

    def annotated(self, observation: Observation, frame: SourceFrame) -> Array:
        """Returns the frame's picture with the observation drawn over it."""
        rig = self.system.camera_setup.rig(frame.picture)
        return annotated(observation, frame.picture, rig.placement or rig.lens)

    def _prepare(self, frame: SourceFrame) -> None:
        """Adopts any lens that the frame states. Before the first frame, it has the system load all that it needs."""
        setup = self.system.camera_setup
        setup.lens = frame.lens or setup.lens
        if self._warm or frame.detections is not None:
            return
        if not self._camera.depth and self._camera.profile == OBJECTS_PROFILE:
            from vividnet_ros.perception.object_episode import warm_up_objects

            warm_up_objects()
            self._models.sam()
            self._models.describer()
            self._warm = True
            return
        if not self._camera.depth:
            self.system.see(self._marked_disc())
            self._warm = True
            return
        # With files, a missing or wrong lens would spoil every frame, so it ends the command. A bag's may come later.
        if Path(self._camera.depth).exists():
            setup.rig(frame.picture)
        if self._camera.profile == OBJECTS_PROFILE:
            from vividnet_ros.perception.solid_episode import warm_up_solids

            warm_up_solids()
        # Invented depth might disagree with the calibration. A fault in this frame is reported when its turn comes.
        with suppress(VividNetError):
            self.system.see(frame.picture, depth=frame.depth)
            self._warm = True

    def _marked_disc(self) -> Array:
        """Returns a picture that makes perception run every step: a disc with a mark on it."""
        width, height = (self._placement.lens.width, self._placement.lens.height) if self._placement else (640, 480)
        picture, x, y = np.zeros((height, width, 3), np.uint8), width // 2, height // 2
        cv2.circle(picture, (x, y), y // 6, (255, 255, 255), -1)
        return cv2.line(picture, (x, y - y // 12), (x, y + y // 12), (0, 0, 0), 1 + y // 60)
