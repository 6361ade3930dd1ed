"""The main time-line as clips of motion, for physics to learn from."""

from vividnet_ros.memory.store import Store
from vividnet_ros.scene.clip import Clip

CLIP_FRAMES = 90
# Learning takes the newest clips, up to this many frames, from about two hours of a camera.
MOST_FRAMES, _FRAMES_SEARCHED = 3600, 200_000
# A track that is measured less often is a flicker, and a frame with more primitives is clutter.
_LEAST_SIGHTINGS, _MOST_PRIMITIVES = 5, 120


def clips(store: Store, after_id: int = 0) -> list[Clip]:
    """The newest clips in which something moves after that observation, the oldest first."""
    found, frames = [], 0
    for observations in store.moving(CLIP_FRAMES, after_id, _FRAMES_SEARCHED):
        clip = Clip.of(observations, least_sightings=_LEAST_SIGHTINGS)
        if 0 < len(clip.leaves) <= _MOST_PRIMITIVES:
            found.append(clip)
            if (frames := frames + len(observations)) >= MOST_FRAMES:
                break
    return found[::-1]
