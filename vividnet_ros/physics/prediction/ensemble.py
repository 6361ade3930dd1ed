"""Estimates a prediction's uncertainty by Monte Carlo, from copies of the scene with varied states and parameters."""

from collections.abc import Mapping, Sequence

import numpy as np

from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.physics_model import DRAWS, PhysicsModel, trait_prior_sigmas
from vividnet_ros.physics.planar.body_batch import BodyBatch
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.planar.polygons import Array

# A scene with more bodies that can turn than this gets fewer draws, since each of its copies costs more.
_MAX_BODIES_FOR_ALL_DRAWS = 24
# The number of draws for such a scene. It costs about a quarter as much, but gives a noisier estimate.
_FEWER_DRAWS = 4
# 90% of a one-dimensional normal distribution lies within this many standard deviations of its mean.
ANGLE_SIGMAS_FOR_90_PERCENT = 1.645
# The 90% bound on errors that no copy shows, such as a slightly wrong outline, as a share of the distance travelled or
# of the speed. Without it, copies that agree would claim an exact prediction.
_UNMODELLED_ERROR = 0.004
# The standard deviation of a blob's outline, as a share of its size. The outline is one frame's measurement, so its
# contacts are less certain than a fitted shape's.
_OUTLINE_SIGMA = 0.015
# The share of a sighting's position error that is taken to be the same in every frame. No fit removes such a bias and
# no validation shows it, so it is added at the end.
_BIAS_SHARE = 0.5


def draws_for(assembly: Assembly) -> int:
    """Returns the number of random draws for this scene's ensemble. Each draw gives two copies."""
    return DRAWS if sum(body.turns for body in assembly.bodies) <= _MAX_BODIES_FOR_ALL_DRAWS else _FEWER_DRAWS


def mirrored(draws: Array) -> Array:
    """Returns a row of zeros, then the draws, then their negatives (antithetic sampling)."""
    return np.concatenate((np.zeros((1, *draws.shape[1:])), draws, -draws))


def ensemble(assembly: Assembly, body_batch: BodyBatch, state_errors: Mapping[int, Array], draws: int) -> World:
    """Returns a world with the unchanged scene, followed by twice `draws` copies whose states and laws are varied.

    `state_errors` maps a track to (DRAWS, STATE) samples of its state's error.
    """
    if not draws:
        return body_batch.world
    leaves = [assembly.leaves[body.main] for body in assembly.bodies]
    known = {index: state_errors[leaf.track] for index, leaf in enumerate(leaves) if leaf.track in state_errors}
    world = with_varied_laws(assembly, body_batch, draws)
    world.nudge(mirrored(state_draws(assembly, known, len(body_batch.world.bodies))[:draws]).reshape(-1, 6))
    return world


def state_draws(assembly: Assembly, known: Mapping[int, Array], rows: int) -> Array:
    """Returns (DRAWS, rows, STATE) errors of the bodies' states: those `known`, or else by the tracker's sigmas."""
    errors = np.random.default_rng(0).standard_normal((DRAWS, rows, 6))
    errors[:, len(assembly.bodies) :] = 0
    for index, body in enumerate(assembly.bodies):
        if index in known:
            errors[:, index] = known[index]
        else:
            leaf = assembly.leaves[body.main]
            errors[:, index] *= np.outer((leaf.position_sigma, leaf.velocity_sigma), (1, 1, 2.5 / leaf.size)).ravel()
        if not (body.moves or assembly.driven[index]):
            errors[:, index, 3:] *= (0, 0, body.turns)
    return errors


def with_varied_laws(assembly: Assembly, body_batch: BodyBatch, draws: int) -> World:
    """Returns a world with the unchanged scene, followed by twice `draws` copies whose laws are varied."""
    model = assembly.model
    world = body_batch.copies(np.zeros(1 + 2 * draws, int), mirrored(model.draws[:draws]))
    trait_sigmas = np.zeros((len(body_batch.world.bodies), len(Trait)))
    for index, body in enumerate(assembly.bodies):
        leaf, row = assembly.leaves[body.main], body.row
        if not row:
            trait_sigmas[index] = _unknown_kind_sigmas(model, leaf.size) * body.learnt
        if leaf.contour:
            trait_sigmas[index, Trait.MARGIN] += _OUTLINE_SIGMA * leaf.size
        if assembly.elastic[body.main]:
            trait_sigmas[index, Trait.MARGIN] = leaf.size / 2 * max(model.kinds[row - 1].stretch if row else 0, 0.05)
    traits = np.random.default_rng(1).standard_normal((draws, *trait_sigmas.shape)) * trait_sigmas
    world.bodies["traits"] += mirrored(traits).reshape(-1, len(Trait))
    return world


def _unknown_kind_sigmas(model: PhysicsModel, size: float) -> Array:
    """Returns the standard deviations of the traits of a body of no known kind, which the model's draws leave out."""
    usual = model.numbers[model.trait_indices()[0]]
    applies = (np.arange(len(Trait)) <= Trait.DRAG) | (usual > 0)
    return trait_prior_sigmas(size) * applies


def sigmas(states: Array, starts: Array, times: Array) -> Array:
    """Returns (…, T, objects, SIGMAS) standard deviations from an ensemble's (…, copies, T, objects, STATE) states.

    Each is chosen so that its 90% region holds nine tenths of the copies. `starts` are the objects' first positions.
    """
    errors = states[..., 1:, :, :, :] - states[..., :1, :, :, :]
    sizes = (np.hypot(errors[..., 0], errors[..., 1]), np.hypot(errors[..., 3], errors[..., 4]), np.abs(errors[..., 2]))
    found = np.quantile(np.stack(sizes, axis=-1), 0.9, axis=-4) / (
        SIGMAS_FOR_90_PERCENT,
        SIGMAS_FOR_90_PERCENT,
        ANGLE_SIGMAS_FOR_90_PERCENT,
    )
    nominal = states[..., 0, :, :, :]
    speed = np.hypot(nominal[..., 3], nominal[..., 4])
    travelled = np.maximum(np.abs(nominal[..., 0] + 1j * nominal[..., 1] - starts), speed * times[:, None])
    found[..., :2] = np.hypot(
        found[..., :2], _UNMODELLED_ERROR / SIGMAS_FOR_90_PERCENT * np.stack((travelled, speed), axis=-1)
    )
    return found


def calibrated(found: Array, times: Array, model: PhysicsModel, items: Sequence[Instance]) -> Array:
    """Returns the items' sigmas scaled by the model's calibration, with the sightings' bias added.

    The calibration has a factor for each time ahead, measured by predicting motion that was watched.
    """
    seconds, factors = np.array(model.calibration or [(0, 1)]).T
    found = found * np.interp(times, seconds, factors)[:, None, None]
    found[..., 0] = np.hypot(found[..., 0], [_BIAS_SHARE * item.position_sigma for item in items])
    return found
