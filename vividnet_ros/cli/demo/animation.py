"""The demo's animation."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from vividnet_ros.scene.drawing.annotate import caption, trace
from vividnet_ros.scene.motion.trajectory import Trajectory
from vividnet_ros.scene.planar.polygons import Array

STRIKER_PATH, PUCK_PATH = (215, 110, 40), (50, 60, 220)
_TITLE_HEIGHT, _COLOURS = 32, 255
_WHITE = (255, 255, 255)


def with_paths(picture: Array, futures: Trajectory, track: int, colour: tuple[int, int, int], weight: float) -> Array:
    """A copy with that track's path in each future, drawn with this opacity."""
    marked, states = picture.copy(), futures.states[:, :, futures.tracks.index(track)]
    for path in states[..., 0] + 1j * states[..., 1]:
        trace(marked, path, colour, closed=False)
    return cv2.addWeighted(marked, weight, picture, 1 - weight, 0)


class Animation:
    def __init__(self) -> None:
        self._frames: list[tuple[Image.Image, float]] = []

    def add(self, picture: Array, title: str, seconds: float) -> None:
        picture = np.pad(picture, ((_TITLE_HEIGHT, 0), (0, 0), (0, 0)), constant_values=20)
        caption(picture, title, complex(12, _TITLE_HEIGHT - 4), _WHITE, 0.65)
        self._frames.append((Image.fromarray(picture[..., ::-1]), seconds))

    def save(self, path: Path) -> None:
        # With one palette and no dithering, what stays the same from frame to frame takes no room.
        palette = _palette(frame for frame, _ in self._frames[::5])
        first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame, _ in self._frames)
        durations = [round(1000 * seconds) for _, seconds in self._frames]
        first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _palette(frames: Iterable[Image.Image]) -> Image.Image:
    return Image.fromarray(np.vstack([np.asarray(frame)[::3, ::3] for frame in frames])).quantize(
        _COLOURS, Image.Quantize.MEDIANCUT
    )
