"""Draws a pool table in a room, with glossy balls and a hand. It shares no code with the U-Net's training scenes."""

import cv2
import numpy as np

# Colours are BGR, from 0 to 255.
CLOTH = np.array([120, 140, 30], np.float32)
BALLS = [(40, 200, 240), (160, 50, 20), (30, 30, 200), (120, 40, 90), (30, 120, 240), (25, 25, 25), (225, 240, 245)]
# The direction towards the lamp.
_LAMP = np.array([-0.3, -0.4, 0.87])


def room(size=(1024, 576), inset=0.15, seed=0):
    """Returns a picture of the empty table, and the cloth's left, top, right and bottom in pixels.

    The carpet around the table has dots as large as balls, as distractors.
    """
    rng, (width, height) = np.random.default_rng(seed), size
    picture = np.full((height, width, 3), (45, 35, 70), np.uint8)
    for x, y in rng.integers(0, size, (150, 2)).tolist():
        cv2.circle(picture, (x, y), width // 110, rng.integers(90, 230, 3).tolist(), -1, cv2.LINE_AA)
    left, top, rail = round(inset * width), round(inset * height), width // 35
    right, bottom = width - left, height - top
    cv2.rectangle(picture, (left - rail, top - rail), (right + rail, bottom + rail), (40, 65, 105), -1)
    picture[top:bottom, left:right] = CLOTH
    cv2.putText(picture, "FINAL  3 : 2", (20, height - 14), 0, width / 1000, (255, 255, 255), 2, cv2.LINE_AA)
    return picture.astype(np.float32), (left, top, right, bottom)


def ball(picture, centre, diameter, colour, roll=None, streak=0j):
    """Draws a ball with its shadow and highlight.

    With `roll` it has a stripe at that angle. `streak` is its motion blur, as a vector in pixels.
    """
    radius, reach = diameter / 2, int(1.2 * diameter + abs(streak)) + 2
    x, y = round(centre.real), round(centre.imag)
    window = picture[y - reach : y + reach, x - reach : x + reach]
    down, across = np.mgrid[y - reach : y + reach, x - reach : x + reach]
    drawn = []
    for share in np.linspace(-0.5, 0.5, 9) if streak else (0,):
        local = (across + 1j * down - centre - share * streak) / radius
        facing = np.dstack((local.real, local.imag, np.sqrt(np.maximum(1 - np.abs(local) ** 2, 0))))
        paint = np.broadcast_to(np.array(colour, float), facing.shape)
        if roll is not None:
            cap = np.clip((np.abs(facing @ (np.cos(roll), 0.3, np.sin(roll))) - 0.55) * radius, 0, 1)[..., None]
            paint = paint + (np.array(BALLS[-1]) - paint) * cap
        face = paint * (0.45 + 0.55 * np.maximum(facing @ _LAMP, 0))[..., None]
        face += (255 - face) * np.exp(-((np.abs(local + 0.2 + 0.25j) / 0.18) ** 2))[..., None]
        table = window * (1 - 0.5 / (1 + np.exp(6 * (np.abs(local - 0.3 - 0.4j) - 0.95))))[..., None]
        drawn.append(table + (face - table) * np.clip((1 - np.abs(local)) * radius + 0.5, 0, 1)[..., None])
    window[:] = np.mean(drawn, axis=0)


def hand(picture, tip, width=46):
    """Draws a hand that comes in from the left, with its longest finger ending at `tip`."""
    layer = np.zeros(picture.shape[:2], np.uint8)

    def limb(start, end, thickness):
        ends = [(round((tip + width * point).real), round((tip + width * point).imag)) for point in (start, end)]
        cv2.line(layer, *ends, 255, round(thickness * width), cv2.LINE_AA)

    limb(-40 + 6j, -1.9, 0.8)
    limb(-1.7, -1.25, 0.98)
    for offset, short in ((-0.37, 0.2), (-0.12, 0.1), (0.13, 0.18), (0.38, 0.35)):
        limb(-1 + 1j * offset, -short + 1.5j * offset, 0.21)
    limb(-1.6 - 0.3j, -0.95 - 0.9j, 0.25)
    depth = cv2.distanceTransform((layer > 127).view(np.uint8), cv2.DIST_L2, 3)
    skin = np.array([125, 155, 215]) * (0.75 + 0.25 * np.minimum(depth / 6, 1))[..., None]
    picture *= 1 - 0.3 * cv2.GaussianBlur(np.roll(layer, (9, 5), (0, 1)), (0, 0), 5)[..., None] / 255
    picture += (skin - picture) * layer[..., None] / 255


def filmed(picture, seed=0, gain=1.0):
    """Returns the picture as a camera would give it: slightly blurred, noisy and JPEG-compressed."""
    noise = np.random.default_rng(seed).standard_normal(picture.shape, dtype=np.float32)
    raw = (gain * cv2.GaussianBlur(picture, (0, 0), 0.6) + 1.5 * noise).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", raw, (cv2.IMWRITE_JPEG_QUALITY, 88))[1], cv2.IMREAD_COLOR)


def shot(frames):
    """Yields 1024x576 frames of sixteen balls, two of which roll."""
    still, _ = room()
    for index in range(14):
        place = complex(230 + 85 * (index % 7) + 9 * (index % 3), 150 + 280 * (index // 7) + 11 * (index % 4))
        ball(still, place, 18, BALLS[index % 6], roll=index if index % 2 else None)
    for step in range(frames):
        picture = still.copy()
        ball(picture, complex(220 + 7 * step, 250 + 0.5 * step), 18, BALLS[-1], streak=3)
        ball(picture, complex(780 - 4 * step, 340), 18, BALLS[2], roll=0.4 * step)
        yield filmed(picture, step)
