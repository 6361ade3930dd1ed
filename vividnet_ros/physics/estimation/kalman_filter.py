"""Updates the bodies' estimated states from frame to frame with a Kalman filter, which is far cheaper than a new fit.

The prediction step rolls an ensemble out through the physics model. Each update chooses, for each body, the level of
process noise that best explains the new frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.estimation.belief import PAST_FRAMES, BodyEstimate
from vividnet_ros.physics.estimation.kalman_steps import innovation, update
from vividnet_ros.physics.estimation.motion_windows import REST_SIGMAS, ClipSpan, angle_precision_ratios
from vividnet_ros.physics.model.physics_model import DRAWS
from vividnet_ros.physics.planar.array_table import stacked
from vividnet_ros.physics.planar.body_batch import body_batch_of
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.planar.world import World
from vividnet_ros.physics.prediction.ensemble import mirrored, state_draws, with_varied_laws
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
# A resting body has moved if its squared error exceeds this, in variances: `REST_SIGMAS` in each of x, y and angle.
_MAX_RESTING_ERROR = 3 * REST_SIGMAS**2


class _Fixed(NamedTuple):
    """What stays the same from one fit to the next. The arrays have an entry for each body, or for each primitive."""

    network: InteractionNetwork
    copies: World  # An ensemble with varied laws, whose bodies are at rest in the fit's poses.
    origins: Array  # The (bodies, STATE) states that it gives them.
    resting: Array
    watched: Array  # The resting bodies that could start to move.
    noise_scales: Array  # See `kalman_steps.update`.
    arms: Array  # From each primitive's body to the primitive.
    poses: Array  # What is subtracted from a primitive's sighting: its body's centre, and its own angle.
    noise: Array  # The smallest standard deviation of position that the fit found for its body.
    angle_weights: Array  # The weight of its angle, over that of its position.


@dataclass(frozen=True)
class KalmanFilter:
    """An immutable filter state: the `estimate` for `frame`.

    `errors` are (DRAWS, bodies, STATE) samples of its errors. `slow_frames` counts, for each body, the updates since
    its velocity last differed clearly from zero. A scene with joints has nothing `fixed`, and is never updated.
    """

    estimate: BodyEstimate
    frame: Observation
    fixed: _Fixed | None
    errors: Array
    slow_frames: Array

    @classmethod
    def of(
        cls, network: InteractionNetwork, span: ClipSpan, estimate: BodyEstimate, frame: Observation
    ) -> "KalmanFilter":
        """Starts a filter from a fit. A body that was not fitted gets its velocity from the last two frames."""
        assembly, states, owners = span.assembly, estimate.states.copy(), span.assembly.body_of
        resting = np.array([body in estimate.errors and not state[3:].any() for body, state in enumerate(states)])
        for body in set(range(len(states))) - estimate.errors.keys():
            states[body] = *span.seen[body, -1], *(span.seen[body, -1] - span.seen[body, -2]) / np.diff(span.times)[-1]
        fixed = None
        if not assembly.joints:
            bodies = (body_batch := body_batch_of(assembly)).world.bodies
            centres, free = (
                bodies["position"],
                np.column_stack((bodies["moves"], bodies["turns"])) | assembly.driven[:, None],
            )
            fixed = _Fixed(
                network,
                with_varied_laws(assembly, body_batch, DRAWS),
                np.column_stack((centres.real, centres.imag, np.zeros((len(centres), 4)))),
                resting,
                resting & bodies["turns"],
                np.column_stack((span.sizes**2, span.sizes**2, 4.0 * (bodies["sweep"] > 0))) * free[:, (0, 0, 1)],
                np.array([leaf.centre for leaf in assembly.leaves]) - centres[owners],
                np.column_stack((centres.real[owners], centres.imag[owners], [leaf.angle for leaf in assembly.leaves])),
                1 / np.maximum(span.weights[..., 0].max(axis=1), 1 / span.sizes)[owners],
                np.sqrt(angle_precision_ratios(assembly.leaves)),
            )
        errors = state_draws(assembly, estimate.errors, len(states))
        return cls(estimate._replace(states=states), frame, fixed, errors, np.zeros(len(states)))

    def updated(self, past: Sequence[Observation]) -> "KalmanFilter | None":
        """Returns the filter advanced to the last frame of `past`, or None if a new fit is needed.

        That is so if the scene has joints, if a body starts or stops, or if `_continues_into` fails.
        """
        (assembly, states, _, held), frame, fixed = self.estimate, past[-1], self.fixed
        if not (fixed and self._continues_into(past)):
            return None
        sightings = self._sightings(fixed, frame), fixed.arms, assembly.body_of
        if (innovation(*sightings, states)[0] > _MAX_RESTING_ERROR)[fixed.watched].any():
            return None
        if fixed.resting.all():
            return replace(self, frame=frame)
        seconds = (frame.stamp_ns - self.frame.stamp_ns) / NANOSECONDS
        world = fixed.copies._replace(bodies=stacked([fixed.copies.bodies]))
        world.nudge((states + mirrored(self.errors)).reshape(-1, 6))
        copies = simulate(fixed.network, world, np.array([seconds])).states.reshape(-1, *states.shape) - fixed.origins
        _, gradients, information = innovation(*sightings, copies[0])
        changes, errors = update(copies, gradients, information, fixed.noise_scales, seconds, _samples(len(states)))
        states, errors[fixed.resting] = np.where(fixed.resting[:, None], states, copies[0] + changes), 0
        moving = (states[:, 3:] ** 2 > REST_SIGMAS**2 / DRAWS * (errors[..., 3:] ** 2).sum(axis=1)).any(axis=1)
        slow_frames = np.where(moving | fixed.resting | assembly.driven, 0, self.slow_frames + 1)
        if slow_frames.max() >= PAST_FRAMES:
            return None
        known = {body: errors[body] for body in np.flatnonzero((information[:, 0, 0] > 0) | fixed.resting).tolist()}
        return KalmanFilter(
            BodyEstimate(assembly, states, known, held), frame, fixed, errors.swapaxes(0, 1), slow_frames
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

    def _sightings(self, fixed: _Fixed, frame: Observation) -> Array:
        """Returns the frame's sightings of the primitives, in the form that `innovation` takes."""
        assembly = self.estimate.assembly
        if frame.axes != assembly.scene.axes:
            frame = seen_from(frame, assembly.scene.axes)
        seen = {leaf.track: leaf for leaf in frame.leaves()}
        values = np.array([measurement(seen[leaf.track], leaf) for leaf in assembly.leaves])
        sightings = np.empty((len(values), 2, 3))
        sightings[:, 0], sightings[:, 1] = (
            values[:, :3] - fixed.poses,
            1 / np.maximum(values[:, 4], fixed.noise)[:, None],
        )
        sightings[:, 1, 2] *= fixed.angle_weights * np.isfinite(values[:, 2])
        return sightings


@lru_cache(maxsize=8)
def _samples(count: int) -> Array:
    """Returns (count, DRAWS, 6) samples whose columns are exactly uncorrelated, with a mean square of 1.

    They are always the same, so do not change them.
    """
    samples = np.random.default_rng(0).standard_normal((count, DRAWS, 6))
    # NumPy 1.21 factors only one matrix at a time.
    return np.array([np.linalg.qr(matrix)[0] for matrix in samples], order="C") * DRAWS**0.5
