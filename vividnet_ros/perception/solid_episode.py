"""Holds the state that is carried from one frame of a depth camera to the next, and reads each frame as solids."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count

import cv2
import numpy as np

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Segment
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import blind_pixels
from vividnet_ros.perception.camera.undistortion import as_recorded, pinhole_of, undistorted
from vividnet_ros.perception.depth.surface import Surface
from vividnet_ros.perception.looks.slow_look import SlowLook
from vividnet_ros.perception.looks.solid_looks import SolidLooks
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import LookRequest
from vividnet_ros.perception.segmenting.geometry.depth_segmenter import DepthSegmentation, DepthSegmenter, ExpectedSolid
from vividnet_ros.perception.segmenting.segmenter import Segmenter
from vividnet_ros.perception.tracking.object_parsing import ObjectParser
from vividnet_ros.perception.tracking.solid_tracker import SolidTracker
from vividnet_ros.scene.model import METRES, NANOSECONDS, PIXEL, Ending, Instance, Observation, Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import IDENTITY, Similarity
from vividnet_ros.scene.spatial.viewpoint import Viewpoint


@dataclass(frozen=True, eq=False)
class LabelMasks:
    """The `PictureMasks` of solids. `labels` has no distortion, and `numbers` has each seen track's labels."""

    labels: Array
    numbers: Mapping[int, Sequence[int]]
    lens: Lens

    def of(self, instance: Instance) -> Array:
        wanted = [number for leaf in instance.leaves() for number in self.numbers.get(leaf.track, ())]
        return np.isin(as_recorded(self.labels, self.lens), wanted)


class SolidEpisode:
    """One depth camera's trackers, over an unbroken run of frames. `last` is the newest observation.

    With a `slow_look`, the pieces of one object are joined, and each solid gets a look.
    """

    def __init__(self, numbers: Callable[[], int], slow_look: SlowLook | None = None) -> None:
        self.last, self._numbers, self._looks = Observation(), numbers, slow_look and SolidLooks(slow_look)
        self._segmenter: Segmenter[DepthImage, ExpectedSolid, DepthSegmentation] = DepthSegmenter()
        self._solids, self._parser = SolidTracker(numbers), ObjectParser(numbers)

    def copy(self) -> "SolidEpisode":
        """Returns a copy that later frames of this episode leave unchanged."""
        return deepcopy(self, {id(item): item for item in (self._numbers, self.last)})

    def follow(
        self,
        picture: Array,
        rig: Rig,
        surface: Surface,
        network: CapsuleNetwork,
        stamp_ns: int,
        box: Sequence[float] | None = None,
    ) -> Observation:
        """Cuts out a frame's objects, tracks them as solids and parses those. With no depth, the tracks are coasted."""
        assert rig.lens
        lens = rig.lens.at_size(*picture.shape[1::-1])
        # Solids are found with z pointing up. A calibration whose z points into the table is turned half round about x.
        to_scene, pose = IDENTITY, surface.pose
        if pose.z < 0:
            to_scene, pose = (
                Similarity(flipped=True),
                Pose(pose.x, -pose.y, -pose.angle, -pose.z, pose.roll + np.pi, -pose.pitch),
            )
        seen = Observation(
            stamp_ns=stamp_ns, frame_id=surface.frame_id, unit=METRES, camera=surface.pose, view=surface.outline,
            resolution=PIXEL[METRES], lens=pinhole_of(lens),
        )  # fmt: skip
        masks = LabelMasks(np.zeros(picture.shape[:2], np.uint16), {}, lens)
        leaves, ended = list[Instance](), list[tuple[int, Ending]]()
        if rig.depth is None:
            leaves = self._solids.instances(stamp_ns)
        else:
            blind = blind_pixels(picture, rig.mask, rig.roi)
            image = DepthImage(
                undistorted(picture, lens), undistorted(rig.depth, lens), Viewpoint(pose, pinhole_of(lens)),
                surface.noise, to_scene.outline(surface.outline),
                None if blind is None else undistorted(blind.view(np.uint8), lens) > 0,
            )  # fmt: skip
            found = self._segmenter.segment(image, self._solids.expected(stamp_ns), None)
            leaves, ended, labels = self._solids.update(found, image, stamp_ns)
            if self._looks:
                self._looks.update(
                    leaves,
                    image,
                    found.labels,
                    labels,
                    LookRequest(picture, network.gallery, box=box),
                    stamp_ns / NANOSECONDS,
                )
            masked = tuple(to_scene.outline(_footprint(arm)) for arm in found.arms)
            masks = LabelMasks(found.labels, {track: [label] for track, label in labels.items()}, lens)
            seen = replace(seen, masked=masked, truncated=found.truncated)
        if self._looks:
            leaves, ended = self._looks.on(leaves, ended)
            joined = {
                track: [n for piece in pieces for n in masks.numbers.get(piece, ())]
                for track, pieces in self._looks.pieces.items()
            }
            masks = replace(masks, numbers={**masks.numbers, **joined})
        seen, leaves = replace(seen, picture_masks=masks), list(map(to_scene.instance, leaves))
        self.last = self._parser.completed(seen, leaves, ended, network, rig)
        return self.last


def warm_up_solids() -> None:
    """Loads the compiled code by reading a made-up frame, so that no real frame waits for that."""
    depth, lens = np.ones((48, 64), np.float32), Lens(64, 48, 600.0, 600.0, 31.5, 23.5)
    depth[10:38, 10:54] = 0.9 + np.abs(np.arange(44) - 22) / 1000
    surface = Surface(Pose(z=1.0, roll=np.pi), (-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j), 0.001, "")
    picture, episode = np.zeros((48, 64, 3), np.uint8), SolidEpisode(count(1).__next__)
    episode.follow(picture, Rig(lens=lens, depth=depth), surface, CapsuleNetwork(), 0)


def _footprint(arm: Segment) -> tuple[complex, ...]:
    """Returns the convex outline of the surface beneath an arm."""
    return tuple(polygons.simplified(cv2.convexHull(arm.points[:, :2].astype(np.float32)), arm.pixel).tolist())
