"""Fits roll-outs to watched motion by robust non-linear least squares.

The unknowns are each window's starting state and, given a prior, the physics model's parameters. The method is
Gauss-Newton with finite differences, regularised by the priors, with a line search over a few step lengths.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from vividnet_ros.physics.estimation.motion_windows import MotionWindow
from vividnet_ros.physics.estimation.window_costs import costs, linearised
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.body_batch import join_batches
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.planar.world import World
from vividnet_ros.scene.planar.polygons import Array

# Finite-difference steps in x, y, angle, vx, vy and spin, with lengths in body sizes. They are small, so that a step
# seldom changes which collisions happen.
_DIFFERENCE_STEPS = np.array([0.001, 0.001, 0.002, 0.01, 0.01, 0.03])
# Which of those states are lengths.
_IS_LENGTH = np.array([1, 1, 0, 1, 1, 0])
# About how many bodies one batch of roll-outs holds. Larger batches take more memory, and smaller ones more calls.
_BODIES_PER_BATCH = 30_000
# The shares of a Gauss-Newton step in the model's parameters that the line search tries. A full step can overshoot
# where collisions change. The last must be 0, which gives the cost before the step.
_LAW_STEPS = (1.0, 0.4, 0.1, 0.0)
# The shares of a step in the starting states that the line search tries. The last must be 0 here too.
_STATE_STEPS = (1.0, 0.3, 0.0)
# A step is tried only if it promises to lower the cost by this much. The cost is like a chi-squared, so a smaller step
# would move the states by less than their uncertainty.
_MIN_COST_DROP = 0.5
# The finite-difference step in an impact's restitution or friction.
_IMPACT_STEP = 0.005
# A window with more impacts than this holds a rattle, in which one small change alters all that follows.
_MAX_IMPACTS = 10
# A roll-out is abandoned after this many steps. Real motion needs a few hundred, and a trial that needs far more is
# bad.
MAX_STEPS = 3000
# Maps a window's index to trial changes: (trials, free states) of its start, and (trials, parameters) of the model.
_Trials: TypeAlias = Mapping[int, tuple[Array, Array]]


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior, with bounds, on the changes to the model's parameters.

    `places` are the parameters' indices in `PhysicsModel.numbers`, and `difference_steps` their finite-difference
    steps.
    """

    places: Array
    mean: Array
    precision: Array
    low: Array
    high: Array
    difference_steps: Array

    def cost(self, change: Array) -> float:
        return float((change - self.mean) @ self.precision @ (change - self.mean))


class ImpactResponse(NamedTuple):
    """How a window's errors depend on its K impacts, once its starting states have been fitted again.

    `design` times the flattened (K, 2) changes of restitution and friction should give `target`, with errors of
    variance 1. Each impact has a velocity in its own frame, and (K, 2) `rows` of the model's traits for its bodies.
    """

    velocities: Array
    rows: Array
    design: Array
    target: Array


class _Quadratic(NamedTuple):
    """A quadratic approximation of one window's cost, in its free states and then the parameters that it depends on."""

    hessian: Array
    gradient: Array
    scale: float  # The squared scale of the Cauchy loss.
    cost: float
    ends: Array  # (1 + free states, rows, STATE) states in the last frame, and the same after each difference step
    misfit: Array  # (rows,) mean squared errors, in variances


class RolloutFit:
    """A least-squares problem over some windows, and its current solution.

    `starts` holds each window's states in its first frame. `change` is the fitted change to the prior's parameters, and
    `precision` its inverse covariance. `numbers` is the length of `PhysicsModel.numbers`.
    """

    def __init__(
        self, network: InteractionNetwork, windows: Sequence[MotionWindow], prior: Prior | None = None, numbers: int = 0
    ) -> None:
        self._network, self.windows, self.prior, self._numbers = network, windows, prior, numbers
        self._body_batch = join_batches([window.body_batch for window in windows])
        longest = max(len(window.times) for window in windows)
        self._times = np.array([window.times.take(np.arange(longest), mode="clip") for window in windows])
        self.starts = [window.start.copy() for window in windows]
        self._free = [np.flatnonzero(window.start_sigmas) for window in windows]
        self._start_sigmas = [window.start_sigmas[window.start_sigmas > 0] for window in windows]
        self._state_steps = [
            (_DIFFERENCE_STEPS * window.sizes[:, None] ** _IS_LENGTH)[window.start_sigmas > 0] for window in windows
        ]
        self._seen = [window.seen + window.origins[:, None] for window in windows]
        places = prior.places if prior else np.zeros(0, int)
        column = np.full(numbers, -1)
        column[places] = range(len(places))
        used = (column[window.body_batch.parameter_indices] for window in windows if prior)
        self._parameters_used = [columns[columns >= 0] for columns in used]
        self.change, self.precision = np.zeros(len(places)), np.zeros((len(places),) * 2)
        self.quadratics: dict[int, _Quadratic] = {}
        self._frames = 0

    def fit_states(self, rounds: int, frames: int = 0) -> None:
        """Fits only the starting states, to each window's first `frames` frames, or to all its frames if that is 0."""
        self._frames = frames
        unfinished, unchanged = list(range(len(self.windows))), np.zeros((len(_STATE_STEPS) - 1, len(self.change)))
        for done in range(rounds + 1):
            self._differentiate(unfinished, laws=False)
            moves = {i: -np.linalg.solve(self.quadratics[i].hessian, self.quadratics[i].gradient) for i in unfinished}
            unfinished = [
                i for i in unfinished if -moves[i] @ self.quadratics[i].gradient > _MIN_COST_DROP and done < rounds
            ]
            if not unfinished:
                break
            tried = self._costs({i: (np.outer(_STATE_STEPS[:-1], moves[i]), unchanged) for i in unfinished})
            unfinished = [i for i in unfinished if tried[i].min() < self.quadratics[i].cost]
            for i in unfinished:
                self.starts[i].flat[self._free[i]] += _STATE_STEPS[tried[i].argmin()] * moves[i]
        self._frames = 0

    def fit_laws(self, rounds: int) -> None:
        """Fits the prior's parameters together with the starting states.

        Each window's states are eliminated first, so the system to solve stays small.
        """
        prior, all_windows = self.prior, list(range(len(self.windows)))
        assert prior is not None
        for _ in range(rounds):
            self._differentiate(all_windows, laws=True)
            self.precision, gradient = prior.precision.copy(), prior.precision @ (self.change - prior.mean)
            eliminated = []
            for i, used in enumerate(self._parameters_used):
                hessian, window_gradient, solved = self._without_states(i)
                self.precision[used[:, None], used] += hessian
                gradient[used] += window_gradient
                eliminated.append(solved)
            # Search over both step lengths. The parameters' step is shared, and each window chooses the step for its
            # states.
            move = self._bounded_step(prior, gradient)
            laws, states = (np.ravel(grid) for grid in np.meshgrid(_LAW_STEPS, _STATE_STEPS, indexing="ij"))
            trials = {
                i: (-np.outer(states, solved[:, 0]) - np.outer(laws, solved[:, 1:] @ move[used]), np.outer(laws, move))
                for i, (solved, used) in enumerate(zip(eliminated, self._parameters_used, strict=True))
            }
            tried = np.array(list(self._costs(trials).values())).reshape(len(trials), len(_LAW_STEPS), -1)
            totals = tried.min(axis=2).sum(axis=0) + [prior.cost(self.change + step * move) for step in _LAW_STEPS]
            best, before = int(totals.argmin()), tried[:, -1, -1].sum() + prior.cost(self.change)
            self.change += _LAW_STEPS[best] * move
            for i, (moves, _) in trials.items():
                self.starts[i].flat[self._free[i]] += moves[best * len(_STATE_STEPS) + tried[i, best].argmin()]
            if before - totals[best] < 2e-3 * before:
                break

    def use_impact_residual(self, model: PhysicsModel) -> None:
        """Gives the windows' bodies the model's network for impacts, in place of the one that they have."""
        bodies, rows = self._body_batch.world.bodies, np.concatenate([window.impact_rows for window in self.windows])
        bodies["impact_kind"] = rows * (model.impact_residual.seen[rows] > 0 if model.impact_residual else 0)
        self._body_batch = replace(self._body_batch, world=self._body_batch.world._replace(learnt=model.networks))

    def impact_responses(self) -> Iterator[ImpactResponse]:
        """Yields the response of each window that has a few impacts between bodies of known kinds."""
        trials = {i: (np.zeros((1, len(free))), np.zeros((1, len(self.change)))) for i, free in enumerate(self._free)}
        world, times = self._world(trials)
        world.scenes["lists_contacts"] = True
        events = simulate(self._network, world, times, MAX_STEPS).contact_events
        impacts, variations = {}, {}
        for i, window in enumerate(self.windows):
            found = events[(events["scene"] == i) & (events["impact"] > 0)]
            rows = window.impact_rows[np.column_stack((found["sender"], found["receiver"]))]
            if (known := rows.all(axis=1)).any() and len(found) <= _MAX_IMPACTS:
                impacts[i] = -found["speed"][known] + 1j * found["slip"][known], rows[known]
                variations[i] = found["impact"][known].repeat(2), np.tile((1, 1j), known.sum()) * _IMPACT_STEP
        self._differentiate(list(impacts), False, variations)
        for i, (velocities, rows) in impacts.items():
            hessian, gradient, _ = self._without_states(i)
            strengths, axes = np.linalg.eigh(hessian)
            roots = np.sqrt(strengths[kept := strengths > 1e-6])
            yield ImpactResponse(velocities, rows, (axes[:, kept] * roots).T, -(gradient @ axes[:, kept]) / roots)

    def _without_states(self, index: int) -> tuple[Array, Array, Array]:
        """Eliminates a window's states from its quadratic (a Schur complement), and returns the Hessian and gradient.

        It also returns how the states then move: its first column at no change, and the rest per unit of the others.
        """
        (hessian, gradient, *_), free = self.quadratics[index], len(self._free[index])
        solved = np.linalg.solve(hessian[:free, :free], np.column_stack((gradient[:free], hessian[:free, free:])))
        coupled = hessian[free:, :free] @ solved
        return hessian[free:, free:] - coupled[:, 1:], gradient[free:] - coupled[:, 0], solved

    def end_errors(self, index: int, draws: Array) -> Array:
        """Returns (draws, rows, STATE) samples of the error in a window's last states.

        `draws` holds standard normals, with at least one column for each free state.
        """
        quadratic, free = self.quadratics[index], len(self._free[index])
        factor = np.linalg.cholesky(quadratic.hessian[:free, :free])
        in_steps = np.linalg.solve(factor.T, draws[:, :free].T).T / self._state_steps[index]
        changes = quadratic.ends[1:] - quadratic.ends[0]
        return (in_steps @ changes.reshape(free, -1)).reshape(len(draws), -1, 6)

    def _bounded_step(self, prior: Prior, gradient: Array) -> Array:
        """Returns the Gauss-Newton step in the parameters that stays within the prior's bounds."""
        # Only learning comes here, so the nodes that predict are spared this import.
        from scipy.optimize import lsq_linear

        scale = self.precision.diagonal() ** -0.5
        factor = np.linalg.cholesky(self.precision * np.outer(scale, scale) + 1e-6 * np.eye(len(scale)))
        bounds = ((prior.low - self.change) / scale, (prior.high - self.change) / scale)
        return scale * lsq_linear(factor.T, -np.linalg.solve(factor, gradient * scale), bounds, "bvls").x

    def _differentiate(self, chosen: Sequence[int], laws: bool, variations: _Trials | None = None) -> None:
        """Recomputes the chosen windows' `quadratics` by finite differences in their states.

        With `laws` the parameters follow, and with `variations` each window's (impact numbers, changes).
        """
        trials, differences, steps = {}, {}, np.zeros(0)
        if laws and (prior := self.prior):
            steps = np.where(self.change + prior.difference_steps > prior.high, -1, 1) * prior.difference_steps
        for i in chosen:
            free, used = len(self._free[i]), self._parameters_used[i] if laws else np.zeros(0, int)
            others = np.abs(variations[i][1]) if variations else steps[used]
            differences[i] = np.concatenate((self._state_steps[i], others))
            changes = np.zeros((1 + len(differences[i]), len(self.change)))
            changes[1 + free + np.arange(len(used)), used] = steps[used]
            trials[i] = np.eye(len(changes), free, -1) * self._state_steps[i], changes
        for i, states in self._roll_out(trials, variations).items():
            free, measured = len(self._free[i]), (states, self._seen[i], self.windows[i].weights)
            errors, misfit, scale = linearised(*measured, differences[i])
            products, from_guess, sigmas = errors[1:] @ errors.T, self._from_guess(i), self._start_sigmas[i]
            hessian, gradient, diagonal = products[:, 1:], products[:, 0], np.arange(free)
            hessian[diagonal, diagonal] = hessian[diagonal, diagonal] * (1 + 1e-9) + sigmas**-2
            gradient[:free] += from_guess / sigmas
            cost = costs(states[:1], *measured[1:], scale)[0] + from_guess @ from_guess
            ends = states[: 1 + free, :, -1].copy()
            self.quadratics[i] = _Quadratic(hessian, gradient, scale, cost, ends, misfit)

    def _costs(self, trials: _Trials) -> dict[int, Array]:
        """Returns the cost of each trial of each window."""
        found = {}
        for i, states in self._roll_out(trials).items():
            from_guess = self._from_guess(i) + trials[i][0] / self._start_sigmas[i]
            measured = costs(states, self._seen[i], self.windows[i].weights, self.quadratics[i].scale)
            found[i] = measured + (from_guess * from_guess).sum(axis=1)
        return found

    def _from_guess(self, index: int) -> Array:
        """Returns how far a window's free states are from their first guess, in its standard deviations."""
        return (self.starts[index] - self.windows[index].start).take(self._free[index]) / self._start_sigmas[index]

    def _roll_out(self, trials: _Trials, variations: _Trials | None = None) -> dict[int, Array]:
        """Simulates the trials, and returns (trials, rows, frames, STATE) states for each window.

        A window's `variations` apply to its last trials.
        """
        sizes = np.array([len(moves) * len(self.starts[i]) for i, (moves, _) in trials.items()], int)
        batches, indices, found = sizes.cumsum() // _BODIES_PER_BATCH, np.array(list(trials), int), {}
        for batch in np.unique(batches):
            chosen = {i: trials[i] for i in indices[batches == batch].tolist()}
            (world, times), counts = self._world(chosen), [len(moves) for moves, _ in chosen.values()]
            if variations:
                for i, end in zip(chosen, np.cumsum(counts), strict=True):
                    varied = world.scenes[end - len(variations[i][0]) : end]
                    varied["varied_impact"], varied["variation"] = variations[i]
            states = simulate(self._network, world, times, MAX_STEPS).states
            pieces = np.split(states, sizes[batches == batch].cumsum()[:-1])
            for i, piece, count in zip(chosen, pieces, counts, strict=True):
                frames = len(self.windows[i].times[: self._frames or None])
                found[i] = piece.reshape(count, -1, times.shape[1], 6)[:, :, :frames].copy()
        return found

    def _world(self, trials: _Trials) -> tuple[World, Array]:
        """Returns a world with a scene for each trial, and the scenes' times."""
        counts, changes = [len(moves) for moves, _ in trials.values()], None
        if self.prior:
            changes = np.zeros((sum(counts), self._numbers))
            changes[:, self.prior.places] = self.change + np.concatenate([change for _, change in trials.values()])
        scenes = np.repeat(list(trials), counts)
        world, starts = self._body_batch.copies(scenes, changes), []
        for i, (moves, _) in trials.items():
            starts.append(rows := self.starts[i].reshape(1, -1).repeat(len(moves), axis=0))
            rows[:, self._free[i]] += moves
        world.nudge(np.concatenate([rows.reshape(-1, 6) for rows in starts]))
        return world, self._times[scenes, : self._frames or None]
