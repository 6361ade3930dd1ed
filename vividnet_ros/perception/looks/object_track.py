"""One everyday object's track in colour alone: its template, its look, and its motion in the scene."""

import cmath
import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vividnet_ros.perception.looks.template import Template
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import Thing
from vividnet_ros.perception.tracking.velocity_estimation import is_still, rate
from vividnet_ros.scene.model import COLOURS, Instance, Pose, Sighting
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB

# The frames from which a velocity is fitted.
_HISTORY = 8
# The standard deviation of a followed centre, in working pixels.
_NOISE = 0.15
# An object that fits this well is wholly in sight. Highlights and noise take the rest.
_WHOLLY_SEEN = 0.85


class ObjectTrack:
    """A followed object. `judged` is its agreement when it was last looked at, and `looked_s` is when that was."""

    def __init__(self, number: int, thing: Thing, template: Template, seconds: float) -> None:
        self.number, self.look, self.seen_ns = number, thing.look, 0
        self._item, self._drawn_from = Instance(BLOB.symbol, BLOB.symbol_id, track=number), np.zeros(0)
        # The time of each recent frame, with the centre in the episode's axes and the turn so far.
        self._history: deque[tuple[float, complex, float]] = deque(maxlen=_HISTORY)
        self.adopt(thing, template, seconds, 1.0)

    def adopt(self, thing: Thing, template: Template, seconds: float, visible: float) -> None:
        """Takes a new look's mask. `visible` is the share of the object that it shows."""
        self.template, self.judged, self.looked_s, self._visible = template, template.agreement, seconds, visible
        colour = (thing.crop.picture[thing.crop.mask].mean(axis=0)[::-1] / 255).tolist()
        attributes = {**dict(zip(COLOURS, colour, strict=True)), "stroke": 0.0}
        self._item = replace(self._item, p=thing.agreement, attributes=attributes)
        # The direction of the width axis at a similarity of 1, in the picture. It is None until the mask is first
        # drawn.
        self._axis: complex | None = None

    def instance(self, to_scene: Callable[[Array], Array], axes: Pose, stamp_ns: int, seconds: float) -> Instance:
        """Returns it as a blob. `to_scene` maps working pixels, and `axes` places the scene in the episode."""
        template, is_new = self.template, self._axis is None
        corners = to_scene(np.append(template.outline, template.centre + np.array([0, 1, 1j])))
        outline, (centre, across, down) = corners[:-3], corners[-3:].tolist()
        outline = outline if polygons.area(outline) > 0 else outline[::-1]
        slopes = np.array(
            [[(across - centre).real, (down - centre).real], [(across - centre).imag, (down - centre).imag]]
        )
        if self._axis is None:
            fresh = BLOB.around(self._item, outline)
            self._item = BLOB.continued(fresh, self._item) if self._item.contour else fresh
            heading = np.linalg.lstsq(slopes, [math.cos(self._item.angle), math.sin(self._item.angle)], rcond=None)[0]
            self._axis = complex(*heading) / template.similarity
            self._item = replace(self._item, symmetry=BLOB.symmetry(self._item))
        elif not np.array_equal(outline, self._drawn_from):
            axis = self._axis * template.similarity
            turn = cmath.phase(complex(*slopes @ [axis.real, axis.imag])) - self._item.angle
            self._item = BLOB.around(self._item, outline, self._item.angle + math.remainder(turn, math.tau))
        self._drawn_from, seen = outline, not template.is_lost
        self.seen_ns = stamp_ns if seen or not self.seen_ns else self.seen_ns
        noise = _NOISE * abs(across - centre)
        velocity, spin, sigma = self._motion(axes, seconds, noise, is_new)
        return replace(
            self._item, look=self.look, vx=velocity.real, vy=velocity.imag, spin=spin, position_sigma=noise,
            velocity_sigma=sigma, sighting=Sighting.MEASURED if seen else Sighting.COASTED, last_seen_ns=self.seen_ns,
            visible=self._visible * min(template.agreement / _WHOLLY_SEEN, 1) * round(template.inside, 1),
        )  # fmt: skip

    def _motion(self, axes: Pose, seconds: float, noise: float, is_new: bool) -> tuple[complex, float, float]:
        """Records the pose, and returns the velocity, the spin and the velocity's standard deviation."""
        place, angle, history = (
            axes.origin + axes.heading * self._item.centre,
            self._item.angle + axes.angle,
            self._history,
        )
        if is_new and history:
            # A new mask has another centre and angle, which is no motion. The object is taken to have gone on as it
            # did.
            (t0, z0, a0), (t1, z1, a1) = history[max(len(history) - 2, 0)], history[-1]
            share = (seconds - t1) / (t1 - t0) if t1 > t0 else 0.0
            shift, turn = place - z1 - share * (z1 - z0), angle - a1 - share * (a1 - a0)
            self._history = history = deque(((t, z + shift, a + turn) for t, z, a in history), _HISTORY)
        history.append((seconds, place, angle))
        times, places, angles = zip(*history, strict=True)
        moving, turning = rate(times, places, noise), rate(times, angles, 2 * noise / self._item.size)
        velocity = 0j if is_still(moving, places, self._item.size) else moving.value / axes.heading
        return velocity, 0.0 if is_still(turning, angles, 1.0) else turning.value.real, moving.sigma
