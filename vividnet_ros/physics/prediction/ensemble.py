"""A prediction's uncertainty, from copies of its scene that differ as much as the start and the laws are in doubt."""

from collections.abc import Mapping, Sequence

import numpy as np

from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.physics_model import DRAWS, PhysicsModel, trait_prior_sigmas
from vividnet_ros.physics.planar.body_batch import BodyBatch
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.planar.polygons import Array

# A crowd gets fewer copies, each of which costs more.
_CROWD, _FEWER_DRAWS = 24, 4
# Nine times in ten, an angle lies within this many standard deviations.
_ANGLE_REGION = 1.645
# What no copy shows, such as an outline that is slightly off, as a share of the way travelled.
_UNMODELLED = 0.004
# A blob's outline is one frame's measurement, and is off by about this share of its size.
_ROUGH_OUTLINE = 0.015
# This share of a sighting's error is the same in every frame, so no fit removes it and no trial shows it.
_BIAS = 0.5


def draws_for(assembly: Assembly) -> int:
    return DRAWS if sum(body.turns for body in assembly.bodies) <= _CROWD else _FEWER_DRAWS


def _mirrored(draws: Array) -> Array:
    """No change, then the draws, then their opposites."""
    return np.concatenate((np.zeros((1, *draws.shape[1:])), draws, -draws))


def ensemble(assembly: Assembly, body_batch: BodyBatch, doubts: Mapping[int, Array], draws: int) -> World:
    """The staged scene, and then twice `draws` varied copies. `doubts` are (DRAWS, STATE) errors of tracks' states."""
    model, rng, count = assembly.model, np.random.default_rng(0), len(body_batch.world.bodies)
    world = body_batch.copies(np.zeros(1 + 2 * draws, int), _mirrored(model.draws[:draws]))
    states, traits = np.zeros((draws, count, 6)), np.zeros((draws, count, len(Trait)))
    for index, body in enumerate(assembly.bodies):
        main = body.members[body.shares.argmax()]
        leaf, row = assembly.leaves[main], assembly.rows[main]
        place, pace = leaf.position_sigma, leaf.velocity_sigma
        sigmas = (place, place, 2.5 * place / leaf.size, pace, pace, 2.5 * pace / leaf.size)
        errors = doubts[leaf.track][:draws] if leaf.track in doubts else rng.normal(0, sigmas, (draws, 6))
        states[:, index] = errors * (1, 1, 1, body.moves, body.moves, body.turns)
        unsure = _unsure(model, row, leaf.size) * body.learnt
        if leaf.contour:
            unsure[Trait.MARGIN] += _ROUGH_OUTLINE * leaf.size
        if assembly.elastic[main]:
            unsure[Trait.MARGIN] = leaf.size / 2 * max(model.kinds[row - 1].stretch if row else 0, 0.05)
        traits[:, index] = rng.normal(0, unsure, (draws, len(Trait)))
    world.nudge(_mirrored(states).reshape(-1, 6))
    world.bodies.traits += _mirrored(traits).reshape(-1, len(Trait))
    return world


def _unsure(model: PhysicsModel, row: int, size: float) -> Array:
    """The doubt in a body's traits that the model's own draws leave out: all of it, for a body of no known kind."""
    usual = model.numbers[model.trait_indices()[0]]
    counts = (np.arange(len(Trait)) <= Trait.DRAG) | (usual > 0)
    return trait_prior_sigmas(size) * counts * (row == 0)


def sigmas(states: Array, starts: Array, times: Array) -> Array:
    """(…, T, objects, SIGMAS) from an ensemble's (…, copies, T, objects, STATE) states and the objects' first places.

    Each is a standard deviation whose 90% region holds nine tenths of the copies.
    """
    errors = states[..., 1:, :, :, :] - states[..., :1, :, :, :]
    sizes = (np.hypot(errors[..., 0], errors[..., 1]), np.hypot(errors[..., 3], errors[..., 4]), np.abs(errors[..., 2]))
    found = np.quantile(np.stack(sizes, axis=-1), 0.9, axis=-4) / (
        SIGMAS_FOR_90_PERCENT,
        SIGMAS_FOR_90_PERCENT,
        _ANGLE_REGION,
    )
    plain = states[..., 0, :, :, :]
    speed = np.hypot(plain[..., 3], plain[..., 4])
    travelled = np.maximum(np.abs(plain[..., 0] + 1j * plain[..., 1] - starts), speed * times[:, None])
    found[..., :2] = np.hypot(
        found[..., :2], _UNMODELLED / SIGMAS_FOR_90_PERCENT * np.stack((travelled, speed), axis=-1)
    )
    return found


def calibrated(found: Array, times: Array, model: PhysicsModel, items: Sequence[Instance]) -> Array:
    """These items' sigmas, widened or narrowed by how the model's predictions of what it had watched turned out."""
    seconds, factors = np.array(model.calibration or [(0, 1)]).T
    found = found * np.interp(times, seconds, factors)[:, None, None]
    found[..., 0] = np.hypot(found[..., 0], [_BIAS * item.position_sigma for item in items])
    return found
