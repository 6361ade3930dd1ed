"""Levenberg-Marquardt through roll-outs: fits each window's starting state, and with a prior the laws as well."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import lsq_linear

from vividnet_ros.physics.estimation.motion_windows import MotionWindow
from vividnet_ros.physics.planar.body_batch import together
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.scene.planar.polygons import Array

# Finite differences, for a body of size 1: x, y, angle, vx, vy and spin.
_NUDGES = np.array([0.001, 0.001, 0.002, 0.01, 0.01, 0.03])
_BODIES_A_RUN = 30_000
# A frame counts for less once its error is this many times the window's usual one.
_OUTLIER = 4.0
# Perception's errors last for some frames, so each frame is worth less than an independent one.
_FRAME_WORTH = 0.3
_LAW_STEPS, _STATE_STEPS = (1.0, 0.4, 0.1, 0.0), (1.0, 0.3, 0.0)
# A step that promises less than this fall in the cost is not tried.
_WORTHWHILE = 0.5
# By window: trial moves of its free states, and of the prior's numbers.
_Trials: TypeAlias = Mapping[int, tuple[Array, Array]]


@dataclass(frozen=True)
class Prior:
    """What is believed of the changes to the model's numbers at `places`, before the windows are looked at."""

    places: Array
    mean: Array
    precision: Array
    low: Array
    high: Array
    nudges: Array

    def cost(self, change: Array) -> float:
        return float((change - self.mean) @ self.precision @ (change - self.mean))


class _Slope(NamedTuple):
    """One window's cost as a quadratic, in its own free states and then its share of the prior's places."""

    hessian: Array
    gradient: Array
    scale: float
    cost: float
    ends: Array  # (rows, STATE) in the last frame
    end_slopes: Array  # (free states, rows, STATE)
    misfit: Array  # (rows,) mean squared errors, in standard deviations


class FitResult:
    """`starts` are the windows' states in their first frames, and `change` is that of the prior's numbers."""

    def __init__(
        self, network: InteractionNetwork, windows: Sequence[MotionWindow], prior: Prior | None = None, numbers: int = 0
    ) -> None:
        self._network, self.windows, self._prior, self._numbers = network, windows, prior, numbers
        self._body_batch = together([window.body_batch for window in windows])
        self.starts = [window.start.copy() for window in windows]
        self._free = [np.flatnonzero(window.doubt) for window in windows]
        places = prior.places if prior else np.zeros(0, int)
        self._own = [np.flatnonzero(np.isin(places, window.body_batch.places())) for window in windows] if prior else []
        self.change, self.precision = np.zeros(len(places)), np.zeros((len(places),) * 2)
        self.slopes: dict[int, _Slope] = {}
        self._frames = 0

    def fit_states(self, rounds: int, frames: int = 0) -> None:
        """Fits the starting states alone, to the first so many frames or to all."""
        self._frames = frames
        open_, unchanged = list(range(len(self.windows))), np.zeros((len(_STATE_STEPS) - 1, len(self.change)))
        for done in range(rounds + 1):
            self._differentiate(open_, laws=False)
            moves = {i: -np.linalg.solve(self.slopes[i].hessian, self.slopes[i].gradient) for i in open_}
            open_ = [i for i in open_ if -moves[i] @ self.slopes[i].gradient > _WORTHWHILE and done < rounds]
            if not open_:
                break
            tried = self._costs({i: (np.outer(_STATE_STEPS[:-1], moves[i]), unchanged) for i in open_})
            open_ = [i for i in open_ if tried[i].min() < self.slopes[i].cost]
            for i in open_:
                self.starts[i].flat[self._free[i]] += _STATE_STEPS[tried[i].argmin()] * moves[i]
        self._frames = 0

    def fit_laws(self, rounds: int) -> None:
        """Fits the prior's numbers too. Each window's states are eliminated first, so the system stays small."""
        prior, everyone = self._prior, list(range(len(self.windows)))
        assert prior is not None
        for _ in range(rounds):
            self._differentiate(everyone, laws=True)
            self.precision, gradient = prior.precision.copy(), prior.precision @ (self.change - prior.mean)
            followers = []
            for i, own in enumerate(self._own):
                (hessian, slope, *_), free = self.slopes[i], len(self._free[i])
                follows = np.linalg.solve(hessian[:free, :free], np.column_stack((slope[:free], hessian[:free, free:])))
                self.precision[np.ix_(own, own)] += hessian[free:, free:] - hessian[free:, :free] @ follows[:, 1:]
                gradient[own] += slope[free:] - hessian[free:, :free] @ follows[:, 0]
                followers.append(follows)
            move = self._bounded(prior, gradient)
            laws, states = (np.ravel(grid) for grid in np.meshgrid(_LAW_STEPS, _STATE_STEPS, indexing="ij"))
            trials = {
                i: (-np.outer(states, follows[:, 0]) - np.outer(laws, follows[:, 1:] @ move[own]), np.outer(laws, move))
                for i, (follows, own) in enumerate(zip(followers, self._own, strict=True))
            }
            costs = np.array(list(self._costs(trials).values())).reshape(len(trials), len(_LAW_STEPS), -1)
            totals = costs.min(axis=2).sum(axis=0) + [prior.cost(self.change + step * move) for step in _LAW_STEPS]
            best, before = int(totals.argmin()), costs[:, -1, -1].sum() + prior.cost(self.change)
            self.change += _LAW_STEPS[best] * move
            for i, (moves, _) in trials.items():
                self.starts[i].flat[self._free[i]] += moves[best * len(_STATE_STEPS) + costs[i, best].argmin()]
            if before - totals[best] < 2e-3 * before:
                break

    def end_errors(self, index: int, draws: Array) -> Array:
        """(draws, rows, STATE) errors that a window's last states might have, from (draws, many) standard normals."""
        slope, free = self.slopes[index], len(self._free[index])
        factor = np.linalg.cholesky(slope.hessian[:free, :free])
        return np.tensordot(np.linalg.solve(factor.T, draws[:, :free].T).T, slope.end_slopes, 1)

    def _bounded(self, prior: Prior, gradient: Array) -> Array:
        scale = self.precision.diagonal() ** -0.5
        factor = np.linalg.cholesky(self.precision * np.outer(scale, scale) + 1e-6 * np.eye(len(scale)))
        bounds = ((prior.low - self.change) / scale, (prior.high - self.change) / scale)
        return scale * lsq_linear(factor.T, -np.linalg.solve(factor, gradient * scale), bounds, "bvls").x

    def _differentiate(self, chosen: Sequence[int], laws: bool) -> None:
        trials, nudges = {}, {}
        for i in chosen:
            free, own = len(self._free[i]), self._own[i] if laws else np.zeros(0, int)
            lengths = np.where((1, 1, 0, 1, 1, 0), self.windows[i].sizes[:, None], 1)
            nudges[i] = (_NUDGES * lengths).flat[self._free[i]]
            changes = np.zeros((1 + free + len(own), len(self.change)))
            if laws and (prior := self._prior):
                steps = prior.nudges[own] * np.where(self.change[own] + prior.nudges[own] > prior.high[own], -1, 1)
                nudges[i] = np.append(nudges[i], steps)
                changes[1 + free + np.arange(len(own)), own] = steps
            trials[i] = np.eye(len(changes), free, -1) * nudges[i][:free], changes
        for i, states in self._roll(trials).items():
            errors, free = self._errors(i, states), len(self._free[i])
            squares, counted = (errors[0] ** 2).sum(axis=2), self._counted(i)
            scale = _OUTLIER**2 * (1 + np.median(squares[counted]))
            cost, usual = self._cost(i, errors[:1], scale, trials[i][0][:1])
            weights = np.sqrt(_FRAME_WORTH / (1 + squares / scale) / (1 + usual[0]))[..., None]
            slopes = ((errors[1:] - errors[0]) * weights).reshape(len(errors) - 1, -1) / nudges[i][:, None]
            hessian, gradient = slopes @ slopes.T, slopes @ (errors[0] * weights).ravel()
            doubt = self.windows[i].doubt.flat[self._free[i]]
            hessian[range(free), range(free)] += doubt**-2 + 1e-9 * hessian.diagonal()[:free]
            gradient[:free] += (self.starts[i] - self.windows[i].start).flat[self._free[i]] / doubt**2
            ends = states[: 1 + free, :, -1]
            misfit = squares.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
            end_slopes = (ends[1:] - ends[0]) / nudges[i][:free, None, None]
            self.slopes[i] = _Slope(hessian, gradient, scale, cost[0], ends[0].copy(), end_slopes, misfit)

    def _costs(self, trials: _Trials) -> dict[int, Array]:
        return {
            i: self._cost(i, self._errors(i, states), self.slopes[i].scale, trials[i][0])[0]
            for i, states in self._roll(trials).items()
        }

    def _counted(self, index: int) -> Array:
        return self.windows[index].weights[:, : self._frames or None].any(axis=2)

    def _errors(self, index: int, states: Array) -> Array:
        window, frames = self.windows[index], states.shape[2]
        place = window.body_batch.world.bodies.position
        origin = np.column_stack((place.real, place.imag, np.zeros(len(place))))[:, None]
        return (states[..., :3] - origin - window.seen[:, :frames]) * window.weights[:, :frames]

    def _cost(self, index: int, errors: Array, scale: float, moves: Array) -> tuple[Array, Array]:
        """Each trial's cost, and its mean error. The cost grows only as the logarithm of that, so a window that
        nothing explains, such as one with a hand's push, pulls on nothing."""
        window, free, count = self.windows[index], self._free[index], self._counted(index).sum()
        usual = scale * np.log1p((errors**2).sum(axis=3) / scale).sum(axis=(1, 2)) / count
        strayed = ((self.starts[index] - window.start).flat[free] + moves) / window.doubt.flat[free]
        return _FRAME_WORTH * count * np.log1p(usual) + (strayed**2).sum(axis=1), usual

    def _roll(self, trials: _Trials) -> dict[int, Array]:
        """(trials, rows, frames, STATE) for each window's trial moves of its free states, and of the numbers."""
        sizes = np.array([len(moves) * len(self.starts[i]) for i, (moves, _) in trials.items()], int)
        batches, indices, found = sizes.cumsum() // _BODIES_A_RUN, np.array(list(trials), int), {}
        for batch in np.unique(batches):
            chosen = indices[batches == batch].tolist()
            times = [self.windows[i].times[: self._frames or None] for i in chosen]
            longest, counts = max(map(len, times)), [len(trials[i][0]) for i in chosen]
            changes = None
            if self._prior:
                changes = np.zeros((sum(counts), self._numbers))
                changes[:, self._prior.places] = self.change + np.concatenate([trials[i][1] for i in chosen])
            world = self._body_batch.copies(np.repeat(chosen, counts), changes)
            starts = [np.tile(self.starts[i].ravel(), (count, 1)) for i, count in zip(chosen, counts, strict=True)]
            for i, rows in zip(chosen, starts, strict=True):
                rows[:, self._free[i]] += trials[i][0]
            world.nudge(np.concatenate([rows.reshape(-1, 6) for rows in starts]))
            padded = np.array([np.append(own, [own[-1]] * (longest - len(own))) for own in times])
            states = simulate(self._network, world, padded.repeat(counts, axis=0)).states
            pieces = np.split(states, sizes[batches == batch].cumsum()[:-1])
            for i, piece, count, own in zip(chosen, pieces, counts, times, strict=True):
                found[i] = piece.reshape(count, -1, longest, 6)[:, :, : len(own)]
        return found
