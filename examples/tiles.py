"""Trains a primitive that reads digits, and then sorts numbered tiles as they pass on a belt (thesis 5.1)."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from simulated_world import FPS, floor, new_robot, placed, shape

from vividnet_ros import paint

# The number on each tile, in their order on the belt.
NUMBERS = (7, 3, 0, 5, 2, 8, 4, 1)
IVORY = (0.96, 0.93, 0.8)
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_TRIPLEX)
_FLOOR = floor() // 2


def written(text, font=FONTS[0], pen=9):
    """Returns a 128x128 picture of the text, white on black. `pen` is the line's thickness in pixels.

    A 6 or a 9 is underlined, since each looks like the other upside down.
    """
    ink = np.zeros((128, 128), np.uint8)
    (width, height), _ = cv2.getTextSize(text, font, 3, 1)
    cv2.putText(ink, text, (64 - width // 2, 58 + height // 2), font, 3, 255, pen, cv2.LINE_AA)
    return cv2.line(ink, (44, 108), (84, 108), 255, pen, cv2.LINE_AA) if text in "69" else ink


def write_examples(folder, texts="0123456789"):
    """Writes training pictures in several fonts and thicknesses, with a subfolder for each text. Returns `folder`."""
    for text in texts:
        (folder / text).mkdir(parents=True)
        for font in FONTS:
            for pen in (5, 8, 11):
                cv2.imwrite(str(folder / text / f"{font}-{pen}.png"), 255 - written(text, font, pen))
    return folder


def print_on(picture, tile, ink, colour=(40, 30, 30)):
    """Prints `ink` on a tile in the picture, scaled and turned to match the tile. `colour` is BGR, from 0 to 255."""
    step = tile.size / len(ink) * np.exp(1j * tile.angle)
    corner = tile.centre - step * (len(ink) - 1) * (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    coverage = cv2.warpAffine(cv2.GaussianBlur(ink, (0, 0), 0.4 / abs(step)), matrix, picture.shape[1::-1])
    inked = coverage > 0
    picture[inked] = np.rint(picture[inked] + (np.array(colour) - picture[inked]) * (coverage[inked, None] / 255))


def photo_of(tiles):
    """Returns a picture of tiles on a dark floor. Each tile is a pair of a shape and its ink, or None for no ink."""
    picture = _FLOOR.copy()
    for tile, ink in tiles:
        paint(picture, tile)
        if ink is not None:
            print_on(picture, tile, ink)
    return picture


def sort(robot):
    """Watches the tiles pass. Returns a row for each tile, with its number, its bin and its last position."""
    for frame in range(50):
        poses = ((560 - 110 * n + 10 * frame, 170 + 140 * (n % 2), 2.1 * n) for n in range(len(NUMBERS)))
        tiles = [placed([shape("square", IVORY, 0, 0, 70)], *pose)[0] for pose in poses]
        robot.watch(photo_of(zip(tiles, (written(str(number)) for number in NUMBERS), strict=True)), frame / FPS)

    return robot.query("""
        REPLAY digit FROM perceived
        MAP first(value) AS number, if(number < 5, 'low', 'high') AS bin, last(x) AS x, last(y) AS y
        GROUP BY track HAVING count() > 3 ORDER BY number
    """).rows


if __name__ == "__main__":
    with new_robot() as robot, TemporaryDirectory() as folder:
        print(robot.knowledge.train_primitive("digit", write_examples(Path(folder)), steps=1000))
        for row in sort(robot):
            print(
                f"tile {row['number']:g}, last seen at ({row['x']:.0f}, {row['y']:.0f}), goes in the {row['bin']} bin"
            )
