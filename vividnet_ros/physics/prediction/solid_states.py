"""Turns the states of simulated solids into what a trajectory lists: footprints, uncertainty and the starting scene."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from vividnet_ros.physics.prediction.ensemble import ANGLE_SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rigid_motion import in_solid_state, state_of
from vividnet_ros.scene.spatial.rotations import composed, crossed, inverted, rotated

# A solid that leans by less than this many radians is listed as upright, so that it keeps its footprint's symbol. A
# plank on two supports whose heights were seen 1 mm off leans by less.
_UPRIGHT = 0.015
# A slower motion than this, in m/s, is the jitter of a contact, and is listed as rest.
_MIN_SPEED = 0.002
# An object has moved once its centre is this many metres from where it started.
MOVED = 0.01


class SolidStates:
    """Converts the states of a scene's objects. `first` has their (objects, SOLID_STATE) states at the start."""

    def __init__(self, scene: Observation, first: Array) -> None:
        self._scene, self._radii = scene, np.array([item.size for item in scene.objects])[:, None]
        self.first = self.tidied(first)

    @cached_property
    def start(self) -> Observation:
        """The scene with its solids settled."""
        objects = (
            in_solid_state(item, state, item.angle)
            if item.solid and np.abs(state - state_of(item.solid)).max() > 1e-12
            else item
            for item, state in zip(self._scene.objects, self.first, strict=True)
        )
        return replace(self._scene, objects=tuple(objects))

    def tidied(self, states: Array) -> Array:
        """Returns (…, objects, SOLID_STATE) states without the slight tilts and speeds of bodies in contact."""
        states = states.copy()
        states[..., 3:5] *= np.hypot(states[..., 3:4], states[..., 4:5]) > _UPRIGHT / 2
        states[..., 3:7] /= np.linalg.norm(states[..., 3:7], axis=-1, keepdims=True)
        speeds = np.maximum(np.abs(states[..., 7:10]), np.abs(states[..., 10:]) * self._radii / 2)
        states[..., 7:] *= speeds.max(axis=-1, keepdims=True) >= _MIN_SPEED
        return states

    def turns(self, states: Array, near: Array | float = 0.0) -> Array:
        """Returns how far each object has turned about z, in a run of states whose first turns are `near` these."""
        turn = composed(states[..., 3:7], inverted(self.first[:, 3:7]))
        # A quaternion changes continuously, so its half angle can be followed through twice the speed.
        halves = np.unwrap(np.arctan2(turn[..., 2], turn[..., 3]), axis=0)
        return 2 * (halves + 2 * np.pi * np.round((near / 2 - halves[0]) / (2 * np.pi)))

    def planar(self, states: Array, turns: Array) -> Array:
        """Returns the (…, objects, STATE) states of the objects' footprints."""
        objects = self.start.objects
        arms = (np.array([(item.x, item.y, 0) for item in objects]) - self.first[:, :3]) * (1, 1, 0)
        arms = rotated(states[..., 3:7], rotated(inverted(self.first[:, 3:7]), arms))
        places, velocities = states[..., :3] + arms, states[..., 7:10] + crossed(states[..., 10:], arms)
        angles = turns + np.array([item.angle for item in objects])
        return np.concatenate((places[..., :2], angles[..., None], velocities[..., :2], states[..., 12:]), axis=-1)


def spread_of(likeliest: Array, first: Array, samples: Array, sample_firsts: Array) -> tuple[Array, Array]:
    """Returns the (candidates, times, objects, SIGMAS) standard deviations, and the probabilities of having moved.

    `samples` has the states of each sampled world, and `first` and `sample_firsts` have those at the start.
    """
    errors, cosines = samples - likeliest, np.abs((samples[..., 3:7] * likeliest[..., 3:7]).sum(axis=-1))
    sizes = (
        *(np.linalg.norm(errors[..., part], axis=-1) for part in (np.s_[:3], np.s_[7:10])),
        2 * np.arccos(cosines.clip(0, 1)),
    )
    scales = SIGMAS_FOR_90_PERCENT, SIGMAS_FOR_90_PERCENT, ANGLE_SIGMAS_FOR_90_PERCENT
    ways = np.concatenate(((likeliest - first)[None], samples - sample_firsts[:, None, None]))[..., :3]
    return np.quantile(np.stack(sizes, axis=-1), 0.9, axis=0) / scales, (np.linalg.norm(ways, axis=-1) > MOVED).mean(
        axis=0
    )
