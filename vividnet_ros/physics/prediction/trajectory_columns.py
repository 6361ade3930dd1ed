"""Presents a trajectory's steps as columns for an expression, without building an observation for each step."""

from functools import cached_property

import numpy as np

from vividnet_ros.physics.planar import proximity
from vividnet_ros.physics.planar.outlines import exact_outlines
from vividnet_ros.scene.columns import ColumnTable, ObservationColumns
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.motion.trajectory import STATE, Trajectory
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SHAPES


class TrajectoryColumns(ColumnTable):
    """The first candidate's steps of a trajectory, in which every object moves rigidly.

    `first` is the table of any one step. It supplies the columns that motion does not change.
    """

    def __init__(self, trajectory: Trajectory, first: ObservationColumns) -> None:
        super().__init__()
        self._trajectory, self._first = trajectory, first

    has_solids = False

    def observation(self, frame: int) -> Observation:
        return self._trajectory.observation(frame)

    def instance(self, item: int) -> Instance:
        frame, index = divmod(item, len(self._roots))
        x, y, angle, vx, vy, spin = self._states[frame, index].tolist()
        known = self._first.instance(index)
        return known.moved(complex(x, y), angle - known.angle).moving(complex(vx, vy), spin)

    def gaps(self, a: Array, b: Array, seconds: Array) -> Array:
        """See `ColumnTable.gaps`. The same two shapes meet in every step, so compiled code measures all at once."""
        count = len(self._roots)
        frames, firsts = a // count, (int(a[0]) % count, int(b[0]) % count)
        parts = [
            [first + index for index, part in enumerate(self._first.instance(first).walk()) if not part.parts]
            for first in firsts
        ]
        leaves = [self._first.instance(index) for index in (*parts[0], *parts[1])]
        if seconds.any() or np.ptp(a % count) or np.ptp(b % count) or any(leaf.symbol not in SHAPES for leaf in leaves):
            return super().gaps(a, b, seconds)
        states = self._states[frames[:, None], parts[0] + parts[1]]
        centres, split = states[..., 0] + 1j * states[..., 1], len(parts[0])
        found = proximity.gaps(exact_outlines(leaves), centres, states[..., 2], np.inf)
        return found[:, :split, split:].min(axis=(1, 2))

    @cached_property
    def _roots(self) -> Array:
        """The index, among the objects, of the one that each instance belongs to."""
        return np.cumsum(self._first["parent"] < 0) - 1

    @cached_property
    def _states(self) -> Array:
        """The (steps, instances, STATE) states of the objects and of all their parts."""
        first, parent = self._first, self._first["parent"]
        states = self._trajectory.states[0][:, self._roots]
        if (parent >= 0).any():
            root, places = np.flatnonzero(parent < 0)[self._roots], first["x"] + 1j * first["y"]
            arms = (places - places[root]) * np.exp(1j * (states[..., 2] - first["angle"][root]))
            swept, turns = 1j * states[..., 5] * arms, first["angle"] - first["angle"][root]
            for column, change in enumerate((arms.real, arms.imag, turns, swept.real, swept.imag)):
                states[..., column] += change
        return states

    def _column(self, name: str) -> Array:
        if name == "stamp_ns":
            return self._trajectory.stamps_ns
        if name in STATE:
            return self._states[..., STATE.index(name)].ravel()
        return np.tile(self._first[name], len(self._trajectory.stamps_ns))
