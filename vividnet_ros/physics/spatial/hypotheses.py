"""Builds the worlds that a scene of solids may be: the likeliest one, and samples that vary what is uncertain."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.physics.model.physics_model import Material, PhysicsModel
from vividnet_ros.physics.spatial.mjcf import Layout
from vividnet_ros.physics.spatial.rigid_bodies import Mount, RigidBody, bodies_of, gravity_in
from vividnet_ros.physics.spatial.settling import Adjustment, Settled, is_at_rest, settle, supports_of
from vividnet_ros.physics.spatial.world import TABLE, World
from vividnet_ros.scene.model import Instance, Observation, Sighting
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.contact import CONTACT_TOLERANCE, heights

# A solid is where it was seen if no number of its pose or size differs by more than this. Memory rounds them by less.
_SAME = 3e-4
# The standard deviation of a perceived position is kept within these limits, in metres. A tracker's sigma leaves out
# what is the same in every frame, and settling cannot remove more than the upper limit.
_POSITION_SIGMAS = (0.001, 0.003)
# The standard deviation of a centre of mass about the middle, as a share of the body's radius.
_IMBALANCE_SIGMA = 0.02
# A sample that does not stand gets this many adjustments.
_SAMPLE_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One world that the scene may be.

    `held` maps each body that something unseen holds to its possible supports. `settled` lists those that stand.
    """

    layout: Layout
    held: Mapping[int, Sequence[int]]
    settled: Sequence[int]


class Hypotheses:
    """The worlds that one scene may be. `seen` is the frame that it is or was made from, if that is known."""

    def __init__(self, scene: Observation, seen: Observation | None, model: PhysicsModel) -> None:
        self.bodies, gravity = bodies_of(scene, model), gravity_in(scene, model)
        seen_bodies = bodies_of(seen, model) if seen and seen.unit == scene.unit else []
        self._seen = Layout(list(map(_on_the_surface, seen_bodies)), gravity)
        numbers = {body.item.track: index for index, body in enumerate(seen_bodies)}
        # For each body that was seen, its index among those, and the same for each that is still where it was seen.
        self._known = {i: numbers[body.item.track] for i, body in enumerate(self.bodies) if body.item.track in numbers}
        self._unmoved = {i: n for i, n in self._known.items() if _is_unmoved(self.bodies[i].item, seen_bodies[n].item)}
        trusted = {
            index
            for index, body in enumerate(self.bodies)
            if index in self._unmoved or body.item.leaves()[0].sighting is not Sighting.IMAGINED
        }
        self.bodies = [_on_the_surface(body) if i in trusted else body for i, body in enumerate(self.bodies)]
        self._layout = _without_deep_overlaps(Layout(self.bodies, gravity), trusted)
        self._settled: Settled | None = None
        if self._unmoved:
            self._seen = _without_deep_overlaps(self._seen, set(range(len(seen_bodies))))
            self._settled = settle(self._seen, [Adjustment()] * len(seen_bodies))
        self._supports = dict[int, list[int]]()
        self.likeliest = self._hypothesis(self.bodies, [Adjustment()] * len(self.bodies), self._settled)
        self._samples = dict[int, Hypothesis]()

    def sample(self, number: int) -> Hypothesis:
        """Returns a world whose poses, velocities and materials vary, and in which all that was seen at rest stands."""
        if number not in self._samples:
            self._samples[number] = self._drawn(number)
        return self._samples[number]

    def _drawn(self, number: int) -> Hypothesis:
        """Draws one sample. Each odd one is the mirror image of the one before (antithetic sampling)."""
        rng, sign = np.random.default_rng(number // 2), (-1) ** number

        def varied(body: RigidBody) -> tuple[RigidBody, Adjustment]:
            normals, state, seen = sign * rng.standard_normal(15), body.state.copy(), body.item
            if seen.solid and not body.is_fixed and any(seen.solid.pose_sigma):
                state[:2] += normals[:2] * np.clip(seen.solid.pose_sigma[:2], *_POSITION_SIGMAS)
                state[7:] += normals[2:8] * seen.solid.twist_sigma * (not is_at_rest(body))
            deviations = dict(zip(Material().spreads, normals[8:12].tolist(), strict=True))
            # A ball that is out of balance would roll by itself.
            imbalance = _IMBALANCE_SIGMA * normals[12:] * (body.item.symmetry != 0 and body.mount is Mount.FREE)
            return replace(body, state=state), Adjustment(deviations, imbalance)

        settled = None
        if likeliest := self._settled:
            bodies, changes = zip(*map(varied, self._seen.bodies), strict=True)
            adjustments = [a + b for a, b in zip(likeliest.adjustments, changes, strict=True)]
            settled = settle(replace(self._seen, bodies=bodies), adjustments, likeliest.held, _SAMPLE_ROUNDS)
        bodies, changes = zip(*map(varied, self.bodies), strict=True)
        return self._hypothesis(bodies, changes, settled)

    def _hypothesis(
        self, bodies: Sequence[RigidBody], adjustments: Sequence[Adjustment], settled: Settled | None
    ) -> Hypothesis:
        """Returns the bodies with their adjustments, or else with what settling found for those that were seen."""
        result, held, in_place = [], {}, {number: index for index, number in self._unmoved.items()}
        for index, (body, adjustment) in enumerate(zip(bodies, adjustments, strict=True)):
            if settled and index in self._known:
                number = self._known[index]
                adjustment, seen = settled.adjustments[number], self._seen.bodies[number]
                if index in self._unmoved and body.mount is Mount.FREE:
                    state = np.append(settled.states[number, :7], self.bodies[index].state[7:])
                    has_seen_motion = np.allclose(state[7:], seen.state[7:], atol=10 * _SAME)
                    body = replace(body, state=settled.states[number] if has_seen_motion else state)
                    if (
                        number in settled.held
                        and is_at_rest(body)
                        and in_place.keys() >= set(self._supports_of(number))
                    ):
                        held[index] = [in_place[support] for support in self._supports_of(number)]
            result.append(adjustment.of(body))
        standing = [index for index in self._unmoved if is_at_rest(result[index]) or result[index].is_fixed]
        return Hypothesis(replace(self._layout, bodies=result), held, standing)

    def _supports_of(self, number: int) -> list[int]:
        if number not in self._supports:
            self._supports[number] = supports_of(number, self._seen.bodies)
        return self._supports[number]


def _is_unmoved(item: Instance, seen: Instance) -> bool:
    """Returns whether an object has the primitives that were seen, with their poses and sizes."""

    def numbers(root: Instance) -> Array:
        rows = [
            (*leaf.solid.position, *leaf.solid.orientation, *leaf.solid.size)
            if leaf.solid
            else (leaf.x, leaf.y, leaf.angle, leaf.width, leaf.height)
            for leaf in root.leaves()
        ]
        return np.concatenate(rows)

    now, before = numbers(item), numbers(seen)
    return now.shape == before.shape and bool(np.abs(now - before).max() < _SAME)


def _on_the_surface(body: RigidBody) -> RigidBody:
    """Lifts a perceived solid out of the table."""
    if not body.item.solid or body.mount is not Mount.FREE or (bottom := heights(body.item)[0]) >= 0:
        return body
    state = body.state.copy()
    state[2] -= math.copysign(1, state[2]) * bottom
    return replace(body, state=state)


def _without_deep_overlaps(layout: Layout, trusted: set[int]) -> Layout:
    """Lets `trusted` bodies that overlap deeply pass through each other, and refuses any other such pair.

    Two perceived solids overlap where one is not convex, or where a hidden side was guessed wrongly.
    """
    apart, bodies = set(), layout.bodies
    for (a, b), depth in World(layout).overlaps().items():
        if depth > CONTACT_TOLERANCE:
            if trusted.issuperset({a, b} - {TABLE}):
                apart |= {(a, b)} if a != TABLE else set()
                continue
            names = f"{bodies[b].name} and {'the table' if a == TABLE else bodies[a].name}"
            raise VividNetError(
                f"{names} overlap by {1000 * depth:.0f} mm, so they cannot be simulated. "
                f"The limit is {1000 * CONTACT_TOLERANCE:g} mm"
            )
    return replace(layout, apart=apart)
