"""Draws predicted paths, and saves the demo as an animated GIF."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from vividnet_ros.files import replacing
from vividnet_ros.scene.drawing.annotate import caption, trace
from vividnet_ros.scene.motion.trajectory import Trajectory
from vividnet_ros.scene.planar.polygons import Array

# The BGR colours of the predicted paths: blue and red, like the discs.
STRIKER_COLOUR, PUCK_COLOUR = (215, 110, 40), (50, 60, 220)
# The height in pixels of the bar above each frame, which holds one line of text.
_TITLE_HEIGHT = 32
# A GIF has at most 256 colours. This leaves one free, which can mark unchanged pixels as transparent.
_PALETTE_SIZE = 255
# Pillow's `Dither.NONE`, which has that name only from version 9.1.
_NO_DITHER: Any = 0
# The title's colour.
_WHITE = (255, 255, 255)


def with_paths(
    picture: Array, roll_outs: Trajectory, track: int, colour: tuple[int, int, int], opacity: float
) -> Array:
    """Returns a copy of the picture with the track's path in each roll-out drawn on it."""
    marked, states = picture.copy(), roll_outs.states[:, :, roll_outs.tracks.index(track)]
    for path in states[..., 0] + 1j * states[..., 1]:
        trace(marked, path, colour, closed=False)
    return cv2.addWeighted(marked, opacity, picture, 1 - opacity, 0)


class Animation:
    """Collects titled frames, and saves them as a looping GIF."""

    def __init__(self) -> None:
        self._frames: list[tuple[Image.Image, float]] = []

    def add(self, picture: Array, title: str, seconds: float) -> None:
        """Appends a BGR picture under a title, to be shown for this many seconds."""
        picture = np.pad(picture, ((_TITLE_HEIGHT, 0), (0, 0), (0, 0)), constant_values=20)
        caption(picture, title, complex(12, _TITLE_HEIGHT - 4), _WHITE, 0.65)
        self._frames.append((Image.fromarray(picture[..., ::-1]), seconds))

    def save(self, path: Path) -> None:
        # With one palette and no dithering, what stays the same from frame to frame takes no room.
        palette = _palette(frame for frame, _ in self._frames[::5])
        first, *rest = (frame.quantize(palette=palette, dither=_NO_DITHER) for frame, _ in self._frames)
        durations = [round(1000 * seconds) for _, seconds in self._frames]
        with replacing(path) as file:
            first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _palette(frames: Iterable[Image.Image]) -> Image.Image:
    """Chooses one palette for all the frames, by median cut on a sample of their pixels."""
    return Image.fromarray(np.vstack([np.asarray(frame)[::3, ::3] for frame in frames])).quantize(_PALETTE_SIZE)
