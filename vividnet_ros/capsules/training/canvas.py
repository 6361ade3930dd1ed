"""A training picture as it is built up: a table, the objects laid on it, and their labels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import textures
from vividnet_ros.capsules.training.textures import log_uniform
from vividnet_ros.scene.drawing import render
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SHAPES

# A hollow whose middle is more than this many pixels from its outline is labelled as table, since the network cannot
# see the rim from there.
_MAX_HOLLOW_DEPTH = 42
# Pixels kept around an object for its shadow. That covers the largest offset of a shadow, and some of its blur.
_SHADOW_MARGIN = 14
# The number in `Canvas.owner` for an arm or a cue. Objects count up from 1, and `labels` uses 255 for the table.
_ARM = 254
# A pixel is on a seam if this neighbourhood holds two objects, so objects that nearly touch have a seam too.
_SEAM_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
# The smallest neighbourhood, so that an outline's label is one pixel wide on each side of the edge.
_OUTLINE_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

Window = tuple[slice, slice]


@dataclass(frozen=True)
class LabelledScene:
    """A BGR training picture, with its ground truth for each pixel."""

    picture: Array
    masks: Array  # (H, W, 3): silhouette, seam and outline
    symbols: Array  # the symbol id of the object at each pixel, and 0 on the table
    hollow: Array  # inside the hollow of a rim
    weight: Array  # how much each pixel counts in the loss
    objects: tuple[Instance, ...]
    beyond: Array  # off the table: its rail, the floor and the room
    reaching: Array  # a hand, an arm or a cue


class Canvas:
    """A table that objects are laid on one by one, under one light.

    `owner` holds the number of the object at each pixel, or 0, and `solid` is true there except in hollows. `table` is
    the table's mean colour. `line_art` scenes have plain colours and no shadows.
    """

    def __init__(self, rng: Generator, size: int, line_art: bool) -> None:
        self.rng, self.size, self.line_art = rng, size, line_art
        self.picture = textures.table(rng, size)
        if line_art and rng.random() < 0.8:
            self.picture[:] = rng.choice([0, 0, 255]) if rng.random() < 0.7 else textures.colour(rng)
        self.table = self.picture.mean(axis=(0, 1))
        self.grey = rng.random() < 0.1
        self.owner = np.zeros((size, size), np.uint8)
        self.solid = np.zeros((size, size), bool)
        self.beyond, self.reaching = np.zeros((2, size, size), bool)
        self.objects: list[Instance] = []
        self.colours: list[Array] = []
        self.areas: list[int] = []
        self.plain = line_art or rng.random() < 0.3
        self.shadow = 0 if line_art or rng.random() < 0.3 else rng.uniform(0.1, 0.6)
        self.shadow_shift = complex(*rng.normal(0, rng.uniform(1, 4.5), 2).clip(-8, 8))
        self.shadow_blur = log_uniform(rng, 0.6, 4)

    def colour(self, contrast: float) -> Array:
        """Returns a random colour that differs from the table's by `contrast`, and is grey if the camera is."""
        while True:
            colour = textures.colour(self.rng, self.table, contrast)
            if not self.grey:
                return colour
            if abs(colour.mean() - self.table.mean()) > contrast / 2:
                return np.full(3, colour.mean())

    def margin(self, item: Instance) -> int:
        """Returns how many pixels beyond the object's outline `paint` may draw."""
        return _SHADOW_MARGIN if self.shadow else 2

    def lay(self, item: Instance, colour: Array) -> None:
        """Paints and labels the object, or leaves it out if the result would be ambiguous.

        It is left out if it barely shows, hides too much of another object, or lies on one like a printed mark.
        """
        window, points = render.pixel_window(item, self.size, self.size, self.margin(item))
        if min(points.shape) < 4:
            return
        depth = -geometry.outer_distance(item, points)
        alpha = render.coverage(np.maximum(-depth, depth - item.stroke) if item.stroke else -depth)
        body = (
            (depth > 0) & (depth < max(item.stroke, 4))
            if depth.max() > _MAX_HOLLOW_DEPTH and item.stroke
            else depth > 0
        )
        area, owner = int(body.sum()), self.owner[window]
        # For each earlier object: the pixels that show now, and those that the new object would cover.
        shown = np.bincount(self.owner[self.solid], minlength=len(self.areas) + 1)[1:]
        buried = np.bincount(owner[body & self.solid[window]], minlength=len(self.areas) + 1)[1:]
        if area < 24 or buried.sum() > 0.55 * area or (shown - buried < 0.55 * np.array(self.areas)).any():
            return
        if item.stroke and buried.sum() > 0.08 * area:
            return
        # Two overlapping objects of one colour cannot be told apart, so labelling them as two would mislead.
        for index in np.flatnonzero(buried > 0.015 * np.minimum(area, self.areas)):
            if not item.stroke and np.linalg.norm(colour - self.colours[index]) < 40:
                return
        self.paint(item, window, alpha, depth, colour)
        self.objects.append(item)
        self.colours.append(colour)
        owner[body] = len(self.objects)
        self.solid[window] |= (alpha > 0.2) & body
        self.areas.append(int((self.solid[window] & body).sum()))

    def paint(self, item: Instance, window: Window, alpha: Array, depth: Array, colour: Array) -> None:
        """Draws the object in the window. `alpha` is its coverage, and `depth` the distance inside its outline."""
        under = self.picture[window]
        if self.shadow:
            shift = self.shadow_shift * self.rng.uniform(0.6, 1.2)
            cast = cv2.warpAffine(alpha, np.array([[1, 0, shift.real], [0, 1, shift.imag]]), alpha.shape[::-1])
            under *= 1 - self.shadow * cv2.GaussianBlur(cast, (0, 0), self.shadow_blur)[..., None]
        face = colour if self.plain or item.stroke else textures.finish(self.rng, colour, depth, under)
        under += (face - under) * alpha[..., None]

    def labels(self, picture: Array) -> LabelledScene:
        """Returns the finished `picture` with the labels of everything that was laid on the canvas."""
        owner = np.where(self.reaching, _ARM, self.owner).astype(np.uint8)
        body = owner > 0
        highest = cv2.dilate(owner, _SEAM_KERNEL)
        # A seam extends onto the table at its ends, so that no sliver of silhouette still joins the two objects.
        seam = (highest > 0) & (highest != cv2.erode(np.where(body, owner, 255).astype(np.uint8), _SEAM_KERNEL))
        outline = cv2.morphologyEx(owner, cv2.MORPH_GRADIENT, _OUTLINE_KERNEL) > 0
        ids = np.zeros(256, np.uint8)
        ids[1 : len(self.objects) + 1] = [SHAPES[item.symbol].symbol_id for item in self.objects]
        # Pixels of small objects and of seams are rare, so they get more weight.
        owner_weights = np.concatenate(([1], np.clip(30 / np.sqrt(np.bincount(owner.ravel())[1:] + 1), 1, 4)))
        weight = (owner_weights[highest] + 2 * cv2.dilate(seam.astype(np.uint8), _SEAM_KERNEL)).astype(np.float32)
        masks, hollow = np.stack((body, seam, outline), axis=-1), body & ~self.solid & ~self.reaching
        return LabelledScene(
            picture, masks, ids[owner], hollow, weight, tuple(self.objects), self.beyond, self.reaching
        )


def photograph(rng: Generator, picture: Array, coarseness: float, clean: bool) -> Array:
    """Simulates a camera: adds uneven light, blur, low resolution, noise and JPEG compression.

    `coarseness` is the factor by which the resolution falls. A `clean` picture gets only that loss.
    """
    size = len(picture)
    if not clean:
        picture = picture * (1 + textures.noise(rng, picture.shape, rng.uniform(80, 300)) * rng.uniform(0, 0.2))
        if rng.random() < 0.2:
            shade = np.tanh(textures.noise(rng, picture.shape, rng.uniform(80, 200)) * log_uniform(rng, 2, 14) - 2)
            picture *= 1 - rng.uniform(0.05, 0.22) * (shade + 1)
        if rng.random() < 0.12:
            streak = np.zeros((7, 7), np.float32)
            dx, dy = rng.integers(-3, 4, 2).tolist()
            cv2.line(streak, (3 - dx, 3 - dy), (3 + dx, 3 + dy), 1)
            picture = cv2.filter2D(picture, -1, streak / streak.sum())
        picture = cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.25, 1.1 if rng.random() < 0.9 else 2.4))
    if coarseness > 1:
        shrink = cv2.INTER_AREA if rng.random() < 0.6 else cv2.INTER_LINEAR
        picture = cv2.resize(picture, (round(size / coarseness),) * 2, interpolation=shrink)
    if not clean:
        picture = picture + rng.standard_normal(picture.shape, dtype=np.float32) * log_uniform(rng, 0.5, 7)
    picture = picture.clip(0, 255).astype(np.uint8)
    if not clean and rng.random() < 0.4:
        packed = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))])[1]
        picture = cv2.imdecode(packed, cv2.IMREAD_COLOR)
    return cv2.resize(picture, (size, size))
