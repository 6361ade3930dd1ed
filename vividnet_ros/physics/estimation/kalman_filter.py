"""Updates the bodies' estimated states from frame to frame with a Kalman filter, which is far cheaper than a new fit.

The prediction step rolls an ensemble out through the physics model. Each update chooses, for each body, the level of
process noise that best explains the new frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from vividnet_ros.physics.estimation.belief import PAST_FRAMES, BodyEstimate
from vividnet_ros.physics.estimation.motion_windows import REST_SIGMAS, ClipSpan, angle_precision_ratios
from vividnet_ros.physics.model.physics_model import DRAWS
from vividnet_ros.physics.planar.body_batch import BodyBatch, body_batch_of
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.prediction.ensemble import ensemble
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.clip import measurement
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import seen_from

# The age at which a fit is made afresh, in nanoseconds. Only a fit looks at sizes and colours, so a longer time would
# miss changes in them for longer, and a shorter one saves less work.
_MAX_FIT_AGE_NS = 2 * NANOSECONDS
# The maximum number of frames that one update may advance. The frames between are not looked at, so after a longer gap
# a new fit is better.
_MAX_GAP_FRAMES = 5
# The levels of process noise to choose from: the standard deviation by which forces that the model lacks change a
# velocity within a second, in body sizes per second. They range from nearly undisturbed motion to a hard push.
_NOISE_LEVELS = np.array([0.02, 0.2, 1.0, 5.0, 30.0])
# The penalty on each level, in twice the negative log-likelihood. Without it, measurement noise would pass for a push.
_NOISE_PENALTIES = np.array([0.0, 2.0, 6.0, 8.0, 10.0])
# A resting body has moved if its squared error exceeds this, in variances: `REST_SIGMAS` in each of x, y and angle.
_MAX_RESTING_ERROR = 3 * REST_SIGMAS**2


@dataclass(frozen=True)
class KalmanFilter:
    """An immutable filter state: the `estimate` for `frame`. The arrays have an entry for each body.

    `noise` is the smallest standard deviation of position that the fit found among the body's sightings. `slow_frames`
    counts the updates since its velocity last differed clearly from zero.
    """

    network: InteractionNetwork
    estimate: BodyEstimate
    frame: Observation
    body_batch: BodyBatch
    noise: Array
    resting: Array
    slow_frames: Array

    @classmethod
    def of(
        cls, network: InteractionNetwork, span: ClipSpan, estimate: BodyEstimate, frame: Observation
    ) -> "KalmanFilter":
        """Starts a filter from a fit. A body that was not fitted gets its velocity from the last two frames."""
        assembly, states = span.assembly, estimate.states.copy()
        resting = np.array([body in estimate.errors and not state[3:].any() for body, state in enumerate(states)])
        for body in set(range(len(states))) - estimate.errors.keys():
            states[body] = *span.seen[body, -1], *(span.seen[body, -1] - span.seen[body, -2]) / np.diff(span.times)[-1]
        noise = 1 / np.maximum(span.weights[..., 0].max(axis=1), 1 / span.sizes)
        return cls(network, estimate._replace(states=states), frame, body_batch_of(assembly), noise, resting, 0 * noise)

    def updated(self, past: Sequence[Observation]) -> "KalmanFilter | None":
        """Returns the filter advanced to the last frame of `past`, or None if a new fit is needed.

        That is so if the scene has joints, if a body starts or stops, or if `_continues_into` fails.
        """
        (assembly, states, errors, held), frame = self.estimate, past[-1]
        if assembly.joints or not self._continues_into(past):
            return None
        squares, gradients, information = self._innovation(frame, states)
        if (squares > _MAX_RESTING_ERROR)[self.resting & self.body_batch.world.bodies["turns"]].any():
            return None
        if self.resting.all():
            return replace(self, frame=frame)
        seconds = (frame.stamp_ns - self.frame.stamp_ns) / NANOSECONDS
        expected, covariance = self._predict(seconds)
        squares, gradients, information = self._innovation(frame, expected)
        # Update in information form, once for each level of process noise, and keep each body's likeliest level.
        covariances = covariance + self._process_noise(seconds)
        widening = np.eye(6) + covariances @ information
        covariances = np.linalg.solve(widening, covariances)
        changes = (covariances @ gradients[..., None])[..., 0]
        costs = np.linalg.slogdet(widening)[1] - (changes * gradients).sum(axis=-1) + _NOISE_PENALTIES[:, None]
        best = costs.argmin(axis=0), np.arange(len(states))
        states, covariance = np.where(self.resting[:, None], states, expected + changes[best]), covariances[best]
        moving = (states[:, 3:] ** 2 > REST_SIGMAS**2 * covariance[:, 3:, 3:].diagonal(0, 1, 2)).any(axis=1)
        slow_frames = np.where(moving | self.resting, 0, self.slow_frames + 1)
        if slow_frames.max() >= PAST_FRAMES:
            return None
        drawn = _draws(covariance) * ~self.resting[:, None, None]
        errors = {body: drawn[body] for body in np.flatnonzero(information.any(axis=(1, 2)) | self.resting).tolist()}
        return replace(
            self, estimate=BodyEstimate(assembly, states, errors, held), frame=frame, slow_frames=slow_frames
        )

    def _continues_into(self, past: Sequence[Observation]) -> bool:
        """Whether the fit is recent, and `past` follows on from the filter's frame with the same tracks and symbols."""
        current, frame = self.frame, past[-1]
        return (
            frame.stamp_ns < self.estimate.assembly.scene.stamp_ns + _MAX_FIT_AGE_NS
            and any(
                (earlier.source, earlier.stamp_ns) == (current.source, current.stamp_ns)
                for earlier in past[-1 - _MAX_GAP_FRAMES : -1]
            )
            and {(item.track, item.symbol) for item in current.walk()}
            == {(item.track, item.symbol) for item in frame.walk()}
        )

    def _predict(self, seconds: float) -> tuple[Array, Array]:
        """The prediction step: returns the (bodies, STATE) states after `seconds`, and their covariances."""
        assembly, states, errors, _ = self.estimate
        track_errors = {
            leaf.track: errors[body]
            for leaf, body in zip(assembly.leaves, assembly.body_of.tolist(), strict=True)
            if body in errors
        }
        world = ensemble(assembly, self.body_batch, track_errors, DRAWS)
        world.nudge(np.tile(states, (len(world.scenes), 1)))
        found = simulate(self.network, world, np.array([seconds])).states.reshape(len(world.scenes), -1, 6)
        found[..., :2] -= self.body_batch.world.bodies["position"].copy()[:, None].view(float)
        errors_ahead = (found[1:] - found[0]).swapaxes(0, 1)
        return found[0], errors_ahead.swapaxes(1, 2) @ errors_ahead / (2 * DRAWS)

    def _process_noise(self, seconds: float) -> Array:
        """Returns the (levels, bodies, STATE, STATE) covariances that white-noise acceleration adds in `seconds`."""
        assembly, bodies = self.estimate.assembly, self.body_batch.world.bodies
        areas = np.bincount(assembly.body_of, assembly.sizes**2)
        scales = np.column_stack(
            (areas * bodies["moves"], areas * bodies["moves"], 4.0 * bodies["turns"] * (bodies["sweep"] > 0))
        )
        times = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        return np.einsum("k,st,bi,ij->kbsitj", _NOISE_LEVELS**2, times, scales, np.eye(3)).reshape(
            len(_NOISE_LEVELS), -1, 6, 6
        )

    def _innovation(self, frame: Observation, states: Array) -> tuple[Array, Array, Array]:
        """Compares the frame's sightings with these states, and returns three arrays with an entry for each body.

        They are the weighted squared error, the information vector (Jᵀr) and the information matrix (JᵀJ).
        """
        assembly = self.estimate.assembly
        if frame.axes != assembly.scene.axes:
            frame = seen_from(frame, assembly.scene.axes)
        seen, owners = {leaf.track: leaf for leaf in frame.leaves()}, assembly.body_of
        x, y, angles, _, noise = np.array([measurement(seen[leaf.track], leaf) for leaf in assembly.leaves]).T
        leaf_states, centres = states[owners], self.body_batch.world.bodies["position"][owners]
        arms = ([leaf.centre for leaf in assembly.leaves] - centres) * np.exp(1j * leaf_states[:, 2])
        offsets = x - leaf_states[:, 0] + 1j * (y - leaf_states[:, 1]) - centres - arms
        turned = (angles - [leaf.angle for leaf in assembly.leaves] - leaf_states[:, 2] + math.pi) % math.tau - math.pi
        weights = np.ones((len(x), 3)) / np.maximum(noise, self.noise[owners])[:, None]
        weights[:, 2] *= np.sqrt(angle_precision_ratios(assembly.leaves)) * np.isfinite(angles)
        errors = np.column_stack((offsets.real, offsets.imag, np.nan_to_num(turned))) * weights
        jacobians = np.tile(np.eye(3, 6), (len(x), 1, 1))
        jacobians[:, 0, 2], jacobians[:, 1, 2] = -arms.imag, arms.real
        jacobians *= weights[..., None]
        members = (np.arange(len(states))[:, None] == owners).astype(float)
        return (
            members @ (errors**2).sum(axis=1),
            members @ np.einsum("lm,lms->ls", errors, jacobians),
            np.tensordot(members, jacobians.swapaxes(1, 2) @ jacobians, 1),
        )


def _draws(covariances: Array) -> Array:
    """Returns (bodies, DRAWS, STATE) error samples that have exactly these covariances."""
    variances, axes = np.linalg.eigh(covariances)
    orthonormal = _orthonormal_samples(len(covariances))
    return orthonormal * np.sqrt(DRAWS * variances.clip(0))[:, None] @ axes.swapaxes(1, 2)


@lru_cache(maxsize=8)
def _orthonormal_samples(count: int) -> Array:
    """Returns (count, DRAWS, 6) samples with orthonormal columns. They are always the same, so do not change them."""
    samples = np.random.default_rng(0).standard_normal((count, DRAWS, 6))
    # NumPy 1.21 factors only one matrix at a time.
    return np.reshape([np.linalg.qr(matrix)[0] for matrix in samples], samples.shape)
