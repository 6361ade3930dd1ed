"""Random table tops, and random finishes for the objects on them. Pictures are float32 BGR, 0 to 255."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.scene.planar.polygons import Array

# The characters of random words.
_LETTERS = list("ABCDEFGHKMNOPRSTUWXZabcdeghkmnorsuy0123456789")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Returns a random number between `low` and `high` whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def colour(rng: Generator, unlike: Array | None = None, contrast: float = 0.0) -> Array:
    """Returns a random colour, at least `contrast` away from `unlike`."""
    while True:
        kind = rng.random()
        if kind < 0.12:
            drawn = np.full(3, rng.choice([rng.uniform(0, 30), rng.uniform(225, 255)]))
        else:
            saturation = rng.uniform(0, 0.25) if kind < 0.45 else rng.random()
            drawn = 255 * np.array(colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.1, 1)))
        if unlike is None or np.linalg.norm(drawn - unlike) >= contrast:
            return drawn.astype(np.float32)


def noise(rng: Generator, shape: tuple[int, ...], grain: float, stretch: float = 1.0, channels: int = 1) -> Array:
    """Returns smooth noise, (H, W, channels), with a standard deviation of about 1.

    Its features are `grain` pixels wide, and `stretch` times as long in a random direction.
    """
    cells = rng.standard_normal((48, 48, channels), dtype=np.float32)
    turn = rng.uniform(0, np.pi) if rng.random() < 0.6 else np.pi / 2 * rng.integers(2)
    cos, sin = np.cos(turn) / grain, np.sin(turn) / grain
    warp = np.array([[cos / stretch, sin / stretch, 0], [-sin, cos, 0]])
    # OpenCV 5.1's BORDER_WRAP is wrong a few periods out, so the cells are repeated over all that the picture covers.
    corners = warp[:, :2] @ np.array([[0, shape[1], 0, shape[1]], [0, 0, shape[0], shape[0]]])
    first, last = (corners.min(axis=1) - 2) // len(cells), (corners.max(axis=1) + 2) // len(cells)
    warp[:, 2], (across, down) = -first * len(cells), (last - first + 1).astype(int)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return np.atleast_3d(cv2.warpAffine(np.tile(cells, (down, across, 1)), warp, (shape[1], shape[0]), flags=flags))


def _lattice(rng: Generator, size: int) -> tuple[Array, Array]:
    """Returns each pixel's two coordinates in a random grid, which is often upright and sometimes in perspective."""
    turn = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.normal(0, 0.01) * rng.integers(2)
    y, x = np.mgrid[:size, :size].astype(np.float32)
    depth = 1 + y * float(rng.uniform(0, 0.4) / size if rng.random() < 0.25 else 0)
    points = (x + 1j * y) / depth * complex(np.exp(1j * turn)) + complex(*rng.uniform(0, 200, 2))
    return (points.real, points.imag) if rng.random() < 0.5 else (points.imag, points.real)


def _lines(coordinate: Array, pitch: float, width: float) -> Array:
    """Returns the coverage, (H, W, 1), of parallel lines that repeat along the coordinate."""
    return np.clip(0.5 + width / 2 - np.abs(coordinate % pitch - pitch / 2), 0, min(width, 1))[..., None]


def _pattern(rng: Generator, top: Array, base: Array) -> Array:
    """Returns the table top with ruled lines, planks, a chequer or dots."""
    u, v = _lattice(rng, len(top))
    pitch = log_uniform(rng, 9, 70)
    kind = rng.choice(["ruled", "planks", "chequered", "dots"], p=[0.4, 0.27, 0.27, 0.06])
    ink = base * rng.uniform(0.4, 0.9) if rng.random() < 0.6 else base + (colour(rng) - base) * rng.uniform(0.2, 0.9)
    width = log_uniform(rng, 0.5, 2.2)
    if kind == "chequered":
        pitch = min(pitch, 50)
        waves = [np.clip(np.sin(np.pi * axis / pitch) * pitch / 1.6, -1, 1) for axis in (u, v)]
        alpha = (0.5 + (waves[0] * waves[1] / 2 if rng.random() < 0.75 else (waves[0] + waves[1]) / 4))[..., None]
    elif kind == "planks":
        plank = (u // pitch).astype(int) % 32
        top = top * rng.normal(1, rng.uniform(0, 0.1), 32).astype(np.float32)[plank][..., None]
        alpha = _lines(u + pitch / 2, pitch, width)
        if rng.random() < 0.4:
            alpha = np.maximum(alpha, _lines(v + rng.uniform(0, 300, 32)[plank], pitch * rng.uniform(2, 6), width))
    elif kind == "dots":
        alpha = _lines(u, min(pitch, 20), 2) * _lines(v, min(pitch, 20), 2)
    else:
        alpha = _lines(u, pitch, width)
        if rng.random() < 0.7:
            alpha = np.maximum(alpha, _lines(v, pitch, width))
    return top + (ink - base) * alpha


def table(rng: Generator, size: int) -> Array:
    """Returns a random empty table top: plain, grained, speckled, stained, scratched or patterned."""
    base = colour(rng)
    top = np.tile(base, (size, size, 1))
    if rng.random() < 0.15:
        return top
    tint = (base + 30) / 160
    for _ in range(rng.integers(4)):
        stretch = log_uniform(rng, 4, 40) if rng.random() < 0.45 else 1
        top += noise(rng, top.shape, log_uniform(rng, 0.8, 20), stretch) * tint * log_uniform(rng, 1.5, 15)
    if rng.random() < 0.12:
        veins = sum(noise(rng, top.shape, grain, rng.choice([1, 3])) * grain**0.5 for grain in (1.5, 4, 11, 30)) / 7
        top += (np.abs(veins) ** 0.5 - 0.7 if rng.random() < 0.5 else veins / 2) * tint * rng.uniform(15, 50)
    if rng.random() < 0.4:
        top += noise(rng, top.shape, rng.uniform(30, 150), channels=3) * log_uniform(rng, 2, 16)
    if rng.random() < 0.15:
        rings = np.sin(_lattice(rng, size)[0][..., None] / rng.uniform(0.8, 5) + 3 * noise(rng, top.shape, 25, 4))
        top += rings * tint * rng.uniform(3, 18)
    if rng.random() < 0.15:
        marks = np.zeros((size, size), np.uint8)
        for _ in range(rng.integers(1, 12)):
            path = rng.uniform(0, size, 2) + rng.normal(0, log_uniform(rng, 0.5, 40), (3, 2)).cumsum(axis=0)
            cv2.polylines(marks, [path.astype(np.int32)], False, int(rng.integers(60, 255)), 1, cv2.LINE_AA)
        top += marks[..., None] * np.float32(rng.uniform(-0.25, 0.15))
    return (_pattern(rng, top, base) if rng.random() < 0.36 else top).astype(np.float32)


def word(rng: Generator) -> str:
    """Returns one to eight random letters and digits."""
    return "".join(rng.choice(_LETTERS, rng.integers(1, 9)))


def _print(rng: Generator, height: int, width: int) -> Array:
    """Returns the ink's coverage, (height, width, 1), for random text, bars, spots or a square code."""
    ink, side, kind = np.zeros((height, width), np.uint8), min(height, width), rng.random()
    if kind < 0.4:
        scale = side / 22 * log_uniform(rng, 0.07, 0.4)
        for _ in range(rng.integers(1, 5)):
            text = word(rng)
            place = (int(rng.uniform(0.05, 0.45) * width), int(rng.uniform(0.25, 0.85) * height))
            cv2.putText(ink, text, place, int(rng.integers(8)), scale, 255, max(1, int(scale * 2.5)), cv2.LINE_AA)
    elif kind < 0.55:
        cells = max(2, int(side * rng.uniform(0.2, 0.45)))
        code = 255 * rng.integers(0, 2, (rng.integers(3, 14),) * 2, dtype=np.uint8)
        top, left = rng.integers(0, height - cells + 1), rng.integers(0, width - cells + 1)
        ink[top : top + cells, left : left + cells] = cv2.resize(code, (cells, cells), interpolation=cv2.INTER_NEAREST)
    else:
        for _ in range(rng.integers(1, 8)):
            x, y = int(rng.uniform(0.2, 0.8) * width), int(rng.uniform(0.2, 0.8) * height)
            a, b = (int(side * rng.uniform(0.03, 0.16)) + 1 for _ in range(2))
            if kind < 0.72:
                cv2.ellipse(ink, (x, y), (a, b), 0, 0, 360, 255, int(rng.choice([-1, -1, 1])), cv2.LINE_AA)
            elif kind < 0.88:
                cv2.rectangle(ink, (x - a, y - b), (x + a, y + b), 255, int(rng.choice([-1, -1, 1])))
            else:
                cv2.line(ink, (x, 0), (int(x + rng.normal(0, a)), height), 255, 1, cv2.LINE_AA)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1)
    return cv2.warpAffine(ink, turn, (width, height))[..., None] / np.float32(255)


def printed(rng: Generator, face: Array, depth: Array) -> Array:
    """Returns the face with print on it, clear of its edge. `depth` is each pixel's distance inside the outline."""
    margin = np.clip(depth - max(float(depth.max()), 1.0) * rng.uniform(0.05, 0.3) - 1, 0, 1)[..., None]
    return np.asarray(face + (colour(rng) - face) * _print(rng, *depth.shape) * margin)


def finish(rng: Generator, base: Array, depth: Array, under: Array) -> Array:
    """Returns an object's face in the colour `base`: randomly shaded, textured, printed, rimmed, glassy or shiny.

    `depth` is each pixel's distance inside the outline, and `under` is the picture that the object covers.
    """
    height, width = depth.shape
    face, deepest = np.tile(base, (height, width, 1)), max(float(depth.max()), 1.0)
    depth = depth[..., None]
    if rng.random() < 0.08:
        clear = np.clip(depth / (deepest * rng.uniform(0.2, 0.7)), 0, 1) * rng.uniform(0.3, 0.75)
        face += (under - face) * clear + noise(rng, face.shape, deepest * 0.4) * 14
    if rng.random() < 0.45:
        face *= 1 + noise(rng, face.shape, max(height, width) * rng.uniform(0.5, 1.5)) * rng.uniform(0.02, 0.16)
    if rng.random() < 0.25:
        grain, stretch = log_uniform(rng, 0.8, 6), rng.choice([1, 1, 8])
        face += noise(rng, face.shape, grain, stretch, rng.choice([1, 1, 3])) * log_uniform(rng, 3, 28)
    if rng.random() < 0.2:
        face *= 1 - rng.uniform(0.1, 0.55) * np.exp(-np.maximum(depth, 0) / (deepest * rng.uniform(0.08, 0.5)))
    if deepest > 5 and rng.random() < min(0.2 + deepest / 50, 0.75):
        for _ in range(rng.integers(1, 3)):
            face[:] = printed(rng, face, depth[..., 0])
    if deepest > 4 and rng.random() < 0.2:
        inner = 0.0
        for _ in range(rng.integers(1, 4)):
            outer, inner = inner, inner + max(0.7, deepest * rng.uniform(0.03, 0.16))
            ring = np.clip(0.5 + inner - depth, 0, 1) * np.clip(depth - outer + (0.5 if outer else 2), 0, 1)
            face += (colour(rng, np.median(under[::4, ::4], axis=(0, 1)), 0 if outer else 35) - face) * ring
    if rng.random() < 0.25:
        y, x = np.ogrid[:height, :width]
        for _ in range(rng.integers(1, 4)):
            spot = np.hypot(x - rng.uniform(0.25, 0.75) * width, y - rng.uniform(0.25, 0.75) * height)
            glint = np.exp(-((spot / (deepest * rng.uniform(0.1, 0.45))) ** rng.choice([2, 6])))
            face += (255 - face) * glint[..., None] * rng.uniform(0.3, 1)
    return face
