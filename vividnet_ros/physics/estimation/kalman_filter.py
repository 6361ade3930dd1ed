"""Carries an estimate from one frame to the next with a Kalman filter, at a small share of the cost of a new fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vividnet_ros.physics.estimation.belief import PAST_FRAMES, BodyEstimate
from vividnet_ros.physics.estimation.motion_windows import STILL, ClipSpan, levers
from vividnet_ros.physics.model.physics_model import DRAWS
from vividnet_ros.physics.planar.body_batch import BodyBatch, body_batch_of
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.prediction.ensemble import ensemble
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.clip import measurement
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import seen_from

# Only a fit looks at sizes and colours, so one is made this often, and after so many frames that went unasked.
_OLDEST_FIT_NS, _LONGEST_GAP = 2 * NANOSECONDS, 5
# What the model leaves out may have changed a velocity by any of these, in sizes a second within a second.
# A larger kick must make the sighting more likely by its price, in twice the logarithm.
_KICKS, _PRICES = np.array([0.02, 0.2, 1.0, 5.0, 30.0]), np.array([0.0, 2.0, 6.0, 8.0, 10.0])
# A body at rest has moved if its sighting's squared error passes this, in variances.
_WOKEN = 3 * STILL**2


@dataclass(frozen=True)
class KalmanFilter:
    """The estimate for `frame`. The arrays have an entry for each body.

    `noise` is the least that the fit found in its sightings, and `slow` counts the frames since it plainly moved.
    """

    network: InteractionNetwork
    estimate: BodyEstimate
    frame: Observation
    body_batch: BodyBatch
    noise: Array
    resting: Array
    slow: Array

    @classmethod
    def of(
        cls, network: InteractionNetwork, span: ClipSpan, estimate: BodyEstimate, frame: Observation
    ) -> "KalmanFilter":
        assembly, states = span.assembly, estimate.states.copy()
        resting = np.array([body in estimate.errors and not own[3:].any() for body, own in enumerate(states)])
        for body in set(range(len(states))) - estimate.errors.keys():
            states[body] = *span.seen[body, -1], *(span.seen[body, -1] - span.seen[body, -2]) / np.diff(span.times)[-1]
        noise = 1 / np.maximum(span.weights[..., 0].max(axis=1), 1 / span.sizes)
        return cls(network, estimate._replace(states=states), frame, body_batch_of(assembly), noise, resting, 0 * noise)

    def followed(self, past: Sequence[Observation]) -> "KalmanFilter | None":
        """For the last of these frames, or None where that takes a new fit."""
        (assembly, states, errors, held), frame = self.estimate, past[-1]
        if assembly.joints or not self._leads_to(past):
            return None
        squares, pulls, information = self._sightings(frame, states)
        if (squares > _WOKEN)[self.resting & self.body_batch.world.bodies.turns].any():
            return None
        if self.resting.all():
            return replace(self, frame=frame)
        seconds = (frame.stamp_ns - self.frame.stamp_ns) / NANOSECONDS
        expected, spread = self._ahead(seconds)
        squares, pulls, information = self._sightings(frame, expected)
        spreads = spread + self._kicks(seconds)
        widening = np.eye(6) + spreads @ information
        spreads = np.linalg.solve(widening, spreads)
        changes = (spreads @ pulls[..., None])[..., 0]
        costs = np.linalg.slogdet(widening)[1] - (changes * pulls).sum(axis=-1) + _PRICES[:, None]
        best = costs.argmin(axis=0), np.arange(len(states))
        states, spread = np.where(self.resting[:, None], states, expected + changes[best]), spreads[best]
        moving = (states[:, 3:] ** 2 > STILL**2 * spread[:, 3:, 3:].diagonal(0, 1, 2)).any(axis=1)
        slow = np.where(moving | self.resting, 0, self.slow + 1)
        if slow.max() >= PAST_FRAMES:
            return None
        drawn = _draws(spread) * ~self.resting[:, None, None]
        errors = {body: drawn[body] for body in np.flatnonzero(information.any(axis=(1, 2)) | self.resting).tolist()}
        return replace(self, estimate=BodyEstimate(assembly, states, errors, held), frame=frame, slow=slow)

    def _leads_to(self, past: Sequence[Observation]) -> bool:
        """Whether they go on from its own frame, with the same things in them."""
        own, frame = self.frame, past[-1]
        return (
            frame.stamp_ns < self.estimate.assembly.scene.stamp_ns + _OLDEST_FIT_NS
            and any((one.source, one.stamp_ns) == (own.source, own.stamp_ns) for one in past[-1 - _LONGEST_GAP : -1])
            and {(item.track, item.symbol) for item in own.walk()}
            == {(item.track, item.symbol) for item in frame.walk()}
        )

    def _ahead(self, seconds: float) -> tuple[Array, Array]:
        """The (bodies, STATE) states by the model, and their covariances."""
        assembly, states, errors, _ = self.estimate
        doubts = {
            leaf.track: errors[body]
            for leaf, body in zip(assembly.leaves, assembly.body_of.tolist(), strict=True)
            if body in errors
        }
        world = ensemble(assembly, self.body_batch, doubts, DRAWS)
        world.nudge(np.tile(states, (world.scenes, 1)))
        found = simulate(self.network, world, np.full((world.scenes, 1), seconds)).states.reshape(world.scenes, -1, 6)
        found[..., :2] -= self.body_batch.world.bodies.position[:, None].view(float)
        errors_ahead = (found[1:] - found[0]).swapaxes(0, 1)
        return found[0], errors_ahead.swapaxes(1, 2) @ errors_ahead / (2 * DRAWS)

    def _kicks(self, seconds: float) -> Array:
        """(kicks, bodies, STATE, STATE) covariances that pushes at any moments of this time would add."""
        assembly, bodies = self.estimate.assembly, self.body_batch.world.bodies
        areas = np.bincount(assembly.body_of, assembly.sizes**2)
        ways = np.column_stack((areas * bodies.moves, areas * bodies.moves, 4.0 * bodies.turns * (bodies.sweep > 0)))
        times = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        return np.einsum("k,st,bi,ij->kbsitj", _KICKS**2, times, ways, np.eye(3)).reshape(len(_KICKS), -1, 6, 6)

    def _sightings(self, frame: Observation, states: Array) -> tuple[Array, Array, Array]:
        """How the frame differs from these states, as each body's squared error, and its slope and curvature."""
        assembly = self.estimate.assembly
        if frame.axes != assembly.scene.axes:
            frame = seen_from(frame, assembly.scene.axes)
        seen, owners = {leaf.track: leaf for leaf in frame.leaves()}, assembly.body_of
        x, y, angles, _, noise = np.array([measurement(seen[leaf.track], leaf) for leaf in assembly.leaves]).T
        own, centres = states[owners], self.body_batch.world.bodies.position[owners]
        arms = ([leaf.centre for leaf in assembly.leaves] - centres) * np.exp(1j * own[:, 2])
        off = x - own[:, 0] + 1j * (y - own[:, 1]) - centres - arms
        turned = (angles - [leaf.angle for leaf in assembly.leaves] - own[:, 2] + math.pi) % math.tau - math.pi
        weights = np.ones((len(x), 3)) / np.maximum(noise, self.noise[owners])[:, None]
        weights[:, 2] *= np.sqrt(levers(assembly.leaves)) * np.isfinite(angles)
        errors = np.column_stack((off.real, off.imag, np.nan_to_num(turned))) * weights
        slopes = np.tile(np.eye(3, 6), (len(x), 1, 1))
        slopes[:, 0, 2], slopes[:, 1, 2] = -arms.imag, arms.real
        slopes *= weights[..., None]
        members = (np.arange(len(states))[:, None] == owners).astype(float)
        return (
            members @ (errors**2).sum(axis=1),
            members @ np.einsum("lm,lms->ls", errors, slopes),
            np.tensordot(members, slopes.swapaxes(1, 2) @ slopes, 1),
        )


def _draws(spreads: Array) -> Array:
    """(bodies, DRAWS, STATE) errors that have exactly these covariances."""
    variances, ways = np.linalg.eigh(spreads)
    even = np.linalg.qr(np.random.default_rng(0).standard_normal((len(spreads), DRAWS, 6)))[0]
    return even * np.sqrt(DRAWS * variances.clip(0))[:, None] @ ways.swapaxes(1, 2)
