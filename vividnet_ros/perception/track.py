"""One primitive followed through time, in the frame of its episode's first picture."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.capsules.primitives import Detection
from vividnet_ros.perception.rates import rate
from vividnet_ros.perception.refit import refit
from vividnet_ros.scene.model import NANOSECONDS, Instance, Pose, Sighting
from vividnet_ros.scene.shapes import shape_of

_HISTORY = 8
# An outline counts as wholly seen where this share of it is the object's own edge.
_WHOLLY_SEEN = 0.9
# A centre is measured to this many working pixels, and worse as the object is hidden.
_CENTRE_NOISE, _HIDDEN_NOISE = 0.05, 0.5
_CONFIRMING_SIGHTINGS = 3


class Track:
    def __init__(self, number: int, detection: Detection, stamp_ns: int, camera: Pose) -> None:
        self.number = number
        self.centre, self.angle, self.velocity, self.spin = 0j, 0.0, 0j, 0.0
        self.exposed_s = 0.0
        # The frames that it was measured in, and those of them in which a seam was read otherwise.
        self.sightings = self.disputed = 0
        self._born_ns = stamp_ns
        self._history: deque[tuple[float, complex, float]] = deque(maxlen=_HISTORY)
        self._clear_sightings = 0
        self._whole: Instance | None = None
        self._record(detection.instance, detection, stamp_ns, camera)

    @property
    def moving_known(self) -> bool:
        return len(self._history) > 1

    @property
    def confirmed(self) -> bool:
        """Whether it has stood clear of other things often enough to be no flicker, and no mark on one of them."""
        return self._clear_sightings >= _CONFIRMING_SIGHTINGS

    @property
    def stood_alone(self) -> bool:
        """Whether its whole outline has been seen, so that it is surely no piece of something."""
        return self._whole is not None

    def placed(self, item: Instance, camera: Pose, ahead: float = 0.0) -> Instance:
        """`item` where this camera sees the track, `ahead` seconds on."""
        centre = (self.centre + self.velocity * ahead - camera.origin) / camera.heading
        return replace(item, x=centre.real, y=centre.imag, angle=self.angle + self.spin * ahead - camera.angle)

    def see(self, detection: Detection, stamp_ns: int, camera: Pose, elapsed: float) -> Instance:
        """Takes in a new sighting, and returns it with its track and motion."""
        item, whole = detection.instance, self._whole
        doubtful = whole and (item.symbol != whole.symbol or detection.free.mean() < _WHOLLY_SEEN)
        if whole and doubtful and (known := refit(self.placed(whole, camera, elapsed), detection)):
            item = known
        elif item.symbol == self.item.symbol:
            # A wrong spin would otherwise pick the wrong one of a symmetric shape's poses, and confirm itself.
            expected = self.placed(self.item, camera, elapsed if abs(self.spin * elapsed) < math.pi / 8 else 0)
            item = shape_of(item).continued(item, expected)
        else:
            self._history = deque(((t, centre, item.angle + camera.angle) for t, centre, _ in self._history), _HISTORY)
        return self._record(item, detection, stamp_ns, camera)

    def aim(self, state: Sequence[float], camera: Pose, elapsed: float) -> None:
        """Sets it on the straight line that reaches this STATE after `elapsed` seconds."""
        x, y, angle, vx, vy, self.spin = state
        self.velocity = complex(vx, vy) * camera.heading
        self.centre = camera.origin + camera.heading * complex(x, y) - self.velocity * elapsed
        self.angle, self.lag = angle + camera.angle - self.spin * elapsed, -elapsed

    def coast(self, camera: Pose, elapsed: float, stamp_ns: int) -> Instance:
        """Carries on unseen for `elapsed` seconds, or with 0 stays where it is."""
        self.centre += self.velocity * elapsed
        self.angle += self.spin * elapsed
        self.lag += elapsed
        velocity = self.velocity / camera.heading if elapsed else 0j
        return replace(
            self.placed(self.item, camera), visible=0.0, layer=-1, sighting=Sighting.COASTED, vx=velocity.real,
            vy=velocity.imag, spin=self.spin, position_sigma=self.doubt(stamp_ns),
        )  # fmt: skip

    def doubt(self, stamp_ns: int) -> float:
        """How far from the expected place it may be by then: it may have bounced, or been pushed."""
        unseen = (stamp_ns - self.item.last_seen_ns) / NANOSECONDS
        return 0.08 * self.item.size + min(unseen, 1.0) * (0.4 * abs(self.velocity) + self.item.size)

    def _record(self, item: Instance, detection: Detection, stamp_ns: int, camera: Pose) -> Instance:
        clear = float(detection.free.mean())
        if item.symmetry == 0 and self._history and self.item.symmetry == 0:
            item = replace(item, angle=self.angle - camera.angle, width=item.size, height=item.size)
        self.centre = camera.origin + camera.heading * item.centre
        self.angle = item.angle + camera.angle
        self._history.append(((stamp_ns - self._born_ns) / NANOSECONDS, self.centre, self.angle))
        times, centres, angles = zip(*self._history, strict=True)
        noise = max(detection.pixel, 1.0) * (_CENTRE_NOISE + _HIDDEN_NOISE * (1 - item.visible))
        self.velocity, sigma, self.lag = rate(times, centres, noise)
        self.spin = rate(times, angles, 4 * noise / item.size).value.real if item.symmetry else 0.0
        velocity = self.velocity / camera.heading
        self.item: Instance = replace(
            item, track=self.number, vx=velocity.real, vy=velocity.imag, spin=self.spin, last_seen_ns=stamp_ns,
            position_sigma=noise, velocity_sigma=sigma,
        )  # fmt: skip
        self.exposed_s, self.under_way = 0.0, False
        self._clear_sightings += clear > 0.5
        self.sightings += 1
        if clear >= _WHOLLY_SEEN and not detection.borrowed:
            self._whole = self.item
        return self.item
