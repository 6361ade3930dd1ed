"""Takes a small photo of each object at its first clear sighting, and at its last."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from vividnet_ros.perception.camera.lens import Lens, Placement
from vividnet_ros.perception.camera.top_view import placement_of
from vividnet_ros.perception.perceiver import MAX_SOURCES
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.model import NANOSECONDS, Instance, Observation, Sighting
from vividnet_ros.scene.photo import Photo
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.contact import heights

# A photo shows this many times the object's extent, and at least this many pixels, so that its place can be recognised.
_SURROUNDINGS, _MIN_SIDE = 1.8, 64
# It is shrunk to at most this many pixels a side, and stored at this JPEG quality. It then takes about 2 kB.
_MAX_SIDE, _QUALITY = 128, 70
# A sighting is clear if it shows at least this share of the most that has been seen of the object.
_CLEAR = 0.9
# The last photo of an object in view is renewed after this long, which bounds what a crash can lose.
_RENEW_NS = 10 * NANOSECONDS
# While nothing changes, a picture stands in for those that follow within this long, which saves copying each.
_STILL_NS = NANOSECONDS // 3


@dataclass
class _Subject:
    """A track's largest visible share, the share in its first photo, and the stamp of its last photo."""

    best: float = 0.0
    first: float = 0.0
    last_ns: int = -_RENEW_NS


@dataclass
class _Frame:
    """A camera's newest frame, with the objects that are clear in it."""

    scene: Observation
    picture: Array
    camera: Placement | Lens | None
    copied_ns: int = 0
    clear: dict[int, Instance] = field(default_factory=dict)
    subjects: dict[int, _Subject] = field(default_factory=dict)

    def photo(self, item: Instance, last: bool) -> list[Photo]:
        """Returns the object's photo, or none if it lies outside the picture."""
        points = geometry.corners([item])
        if placement := placement_of(self.scene, self.picture, self.camera):
            points = np.concatenate([placement.pixels(points, height) for height in heights(item)])
        low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
        middle, half = (low + high) / 2, max(_SURROUNDINGS * max((high - low).real, (high - low).imag), _MIN_SIDE) / 2
        top, left, bottom, right = (
            max(round(at + way * half), 0) for way in (-1, 1) for at in (middle.imag, middle.real)
        )
        if not (crop := self.picture[top:bottom, left:right]).size:
            return []
        scale = min(_MAX_SIDE / max(crop.shape), 1)
        size = max(round(crop.shape[1] * scale), 1), max(round(len(crop) * scale), 1)
        small = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1))[1]
        return [Photo(item.track, last, self.scene.stamp_ns, jpeg.tobytes())]

    def last_photos(self, tracks: set[int]) -> list[Photo]:
        """Returns the last photo of each of these tracks that was clear here, unless it has been taken."""
        stamp_ns = self.scene.stamp_ns
        due = (
            item for track, item in self.clear.items() if track in tracks and self.subjects[track].last_ns != stamp_ns
        )
        return [photo for item in due for photo in self.photo(item, last=True)]


def _is_unchanged(before: _Frame, frame: _Frame) -> bool:
    same = before.clear.keys() == frame.clear.keys() and before.scene.camera == frame.scene.camera
    return same and not any(item.vx or item.vy or item.spin for item in frame.clear.values())


class Photographer:
    """Follows each camera's objects. It keeps a copy of a recent picture, since a last sighting is known only later."""

    def __init__(self) -> None:
        self._frames: dict[str, _Frame] = {}

    def photos(self, scene: Observation, picture: Array, camera: Placement | Lens | None) -> list[Photo]:
        """Returns the photos that are due with this frame. Each replaces any earlier one of the same sighting."""
        frame, before, photos = _Frame(scene, picture, camera), self._frames.pop(scene.source, None), list[Photo]()
        known = before.subjects if before else {}
        frame.subjects = {item.track: known[item.track] for item in scene.walk() if item.track in known}
        for item in scene.objects:
            if item.sighting is not Sighting.MEASURED or is_fixture(item):
                continue
            subject = frame.subjects.setdefault(item.track, _Subject())
            subject.best = max(subject.best, item.visible)
            if item.visible >= _CLEAR * subject.best:
                frame.clear[item.track] = item
                if _CLEAR * item.visible > subject.first:
                    subject.first = item.visible
                    photos += frame.photo(item, last=False)
                if scene.stamp_ns - subject.last_ns >= _RENEW_NS:
                    subject.last_ns = scene.stamp_ns
                    photos += frame.photo(item, last=True)
        if before and 0 < scene.stamp_ns - before.copied_ns < _STILL_NS and _is_unchanged(before, frame):
            frame.picture, frame.copied_ns = before.picture, before.copied_ns
        else:
            frame.picture, frame.copied_ns = picture.copy(), scene.stamp_ns
        self._frames = dict([*self._frames.items(), (scene.source, frame)][-MAX_SOURCES:])
        return (before.last_photos(before.clear.keys() - frame.clear.keys()) if before else []) + photos

    def finish(self) -> list[Photo]:
        """Returns the last photos of all that is still in view."""
        frames, self._frames = self._frames.values(), {}
        return [photo for frame in frames for photo in frame.last_photos(set(frame.clear))]
