"""Shows rendered solids to perception, with the objects profile."""

from itertools import count

import numpy as np

from helpers.depth_camera import PAINTS, DepthCamera
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.perceiver import Perceiver

# Half the usual size, which renders four times as quickly.
SMALL_LENS = Lens(320, 240, 400.0, 400.0, 159.5, 119.5)
FRAME_NS = 50_000_000


class Watcher:
    """Perceives what a camera renders, at 20 frames a second. `truth` has each pixel's solid in the last frame."""

    def __init__(self, camera=None):
        self.camera, self.frames = camera or DepthCamera(lens=SMALL_LENS), count(1)
        self.perceiver = Perceiver(CapsuleNetwork(), numbers=count(1).__next__)

    def __call__(self, solids, paints=PAINTS, **rig):
        picture, depth, self.truth = self.camera.render(solids, paints)
        rig = {"lens": self.camera.lens, "depth": depth.astype(np.float32) / 1000, "profile": "objects"} | rig
        return self.perceiver.follow(picture, next(self.frames) * FRAME_NS, "camera", rig=Rig(**rig))


def nearest(scene, solid):
    """Returns the scene's object whose centre is nearest to the solid's."""
    return min(scene.objects, key=lambda item: np.linalg.norm(np.subtract(item.solid.position, solid.position)))
