"""Fits the materials of the kinds of solids, by simulating watched windows and comparing them with what was seen."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.physics.identification.kind_clustering import kinds_in
from vividnet_ros.physics.identification.solid_windows import SolidClip, SolidWindow
from vividnet_ros.physics.model.materials import usual_material
from vividnet_ros.physics.model.physics_model import MATERIAL_SPREADS, BodyKind, PhysicsModel
from vividnet_ros.physics.spatial.mjcf import TIME_STEP
from vividnet_ros.physics.spatial.settling import Adjustment
from vividnet_ros.physics.spatial.stepping import Run, start_world
from vividnet_ros.physics.spatial.world import quietly
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rotations import rotated

# The most windows that are fitted, and that are tested on. More would be surer, and take longer.
_MAX_WINDOWS = 40
# The standard deviation of a compared length is this many metres, plus the distance that this speed covers since the
# window's start. The speed stands for the error of the measured velocity.
_NOISE, _SPEED_NOISE = 0.0015, 0.015
# A window's frames share their errors, so together they count as this many measurements.
_MEASUREMENTS_PER_WINDOW = 3
# These deviations from the first guess are tried before the fit, since a wrong bounce gives no useful gradient.
_SCANS = {"table_friction": (-5.0, -3.0, -1.5, 1.5), "restitution": (-1.0, 1.0, 1.7, 2.2), "density": (-2.0, 2.0)}
# The Gauss-Newton rounds, and the step of the finite differences in standard deviations. Contacts make the cost rough,
# so the step is large.
_ROUNDS, _STEP = 5, 0.25
# No value is taken to be surer than this share, since the model of a contact is no better.
_MIN_SPREAD = 0.03
# A kind is driven once it has pushed others this often, as in the plane.
_MIN_PUSHES = 3
# The error, in metres, of a simulation that fails.
_FAILED = 1.0
_NAMES = tuple(MATERIAL_SPREADS)


def windows_in(clips: Sequence[SolidClip]) -> list[SolidWindow]:
    """Returns the clips' windows, evenly thinned to the limit."""
    found = [window for clip in clips for window in clip.windows()]
    return [found[i] for i in np.unique(np.linspace(0, len(found) - 1, min(len(found), _MAX_WINDOWS), dtype=int))]


def with_kinds(model: PhysicsModel, clips: Sequence[Clip]) -> PhysicsModel:
    """Returns the model with a kind for each solid in the clips, and with the evidence of their motion and pushes."""
    usual, known = usual_material(model), {kind.id for kind in model.kinds}
    kinds = tuple(
        kind if kind.id in known else replace(kind, material=usual)
        for kind in kinds_in(model, clips)
        if kind.id in known or kind.look.solid
    )
    ids = {kind.id for kind in kinds}
    model = model.rearranged(kinds, tuple(pull for pull in model.pulls if ids.issuperset(pull.kinds)))
    frames, moving, pushes = Counter[int](), Counter[int](), Counter[int]()
    for clip in (SolidClip(clip, model) for clip in clips):
        for index, row in enumerate(clip.rows):
            frames[row] += int(clip.clip.measured[:, index].sum())
            moving[row] += int(clip.moving[:, index].sum())
            pushes[row] += clip.pushes_by(index) if clip.self_propelled[index] else 0

    def counted(row: int, kind: BodyKind) -> BodyKind:
        if not (kind.material and frames[row]):
            return kind
        return replace(
            kind,
            frames=frames[row],
            moving=moving[row],
            pushes=max(pushes[row] * (pushes[row] >= _MIN_PUSHES), kind.pushes),
        )

    return replace(model, kinds=tuple(counted(row, kind) for row, kind in enumerate(kinds, 1)))


def held_out_error(model: PhysicsModel, clips: Sequence[Clip], driving: PhysicsModel) -> float:
    """Returns the typical distance between predicted and seen centres, or 0 if the clips have no window.

    The model `driving` says which kinds are driven, so that any two models are tested on the same windows.
    """
    pushers = {kind.id: kind for kind in driving.kinds if kind.pushes}
    kinds = tuple(pushers.pop(kind.id, kind) for kind in model.kinds) + tuple(pushers.values())
    model = model.rearranged(kinds, model.pulls)
    with quietly():
        errors = [_differences(window, {})[..., :3] for window in windows_in([SolidClip(c, model) for c in clips])]
    distances = [np.nanmax(np.linalg.norm(error, axis=2)) for error in errors]
    return float(np.exp(np.log(np.add(distances, _NOISE)).mean())) if distances else 0.0


def with_materials(model: PhysicsModel, clips: Sequence[Clip]) -> PhysicsModel:
    """Returns the model with its materials fitted to the clips. Their present values are the prior's mean."""
    unsure = tuple(
        replace(kind, material=replace(kind.material, spreads=MATERIAL_SPREADS)) if kind.material else kind
        for kind in model.kinds
    )
    windows = windows_in([SolidClip(clip, replace(model, kinds=unsure)) for clip in clips])
    if not windows:
        return model
    with quietly():
        fit = _Fit(windows, [row for row, kind in enumerate(model.kinds, 1) if kind.material])
        deviations, sigmas = fit.solved()
    kinds = list(unsure)
    for row, changes, spreads in zip(fit.rows, deviations.tolist(), sigmas.tolist(), strict=True):
        old, material = model.kinds[row - 1].material, unsure[row - 1].material
        assert old and material  # noqa: PT018
        surer = {
            name: min(max(spread * MATERIAL_SPREADS[name], _MIN_SPREAD), old.spreads[name])
            for name, spread in zip(_NAMES, spreads, strict=True)
        }
        fitted = material.deviating(dict(zip(_NAMES, changes, strict=True)))
        kinds[row - 1] = replace(kinds[row - 1], material=replace(fitted, spreads=surer))
    return replace(model, kinds=tuple(kinds))


class _Fit:
    """Robust least squares over (kinds, material values) deviations, each in its prior's standard deviations."""

    def __init__(self, windows: Sequence[SolidWindow], rows: Sequence[int]) -> None:
        self._windows, self.rows = windows, rows
        self._deviations = np.zeros((len(rows), len(_NAMES)))
        self._residuals = [self._residual(window, self._deviations) for window in windows]
        # The windows that each value may matter in.
        self._uses = {
            (kind, column): [number for number, window in enumerate(windows) if _may_show(window, row, name)]
            for (kind, row), (column, name) in product(enumerate(rows), enumerate(_NAMES))
        }

    def solved(self) -> tuple[Array, Array]:
        """Returns the deviations, and their standard deviations."""
        for name, values in _SCANS.items():
            for kind, value in product(range(len(self.rows)), values):
                tried = self._deviations.copy()
                tried[kind, _NAMES.index(name)] = value
                self._try(tried, self._uses[kind, _NAMES.index(name)])
        for attempt in range(_ROUNDS):
            hessian, gradient = self._linearised(_STEP * (-1) ** attempt)
            step = np.linalg.solve(hessian, -gradient).reshape(self._deviations.shape).clip(-2, 2)
            improved = any(self._try(self._deviations + share * step, range(len(self._windows))) for share in (1, 0.4))
            if attempt and (not improved or np.abs(step).max() < 0.05):
                break
        return self._deviations, np.sqrt(np.diag(np.linalg.inv(hessian))).reshape(self._deviations.shape)

    def _residual(self, window: SolidWindow, deviations: Array) -> Array:
        """Returns a window's errors in standard deviations, scaled so that their squares sum to a frame's mean."""
        changes = {
            row: dict(zip(_NAMES, values, strict=True))
            for row, values in zip(self.rows, deviations.tolist(), strict=True)
        }
        errors = _differences(window, changes) / (_NOISE + _SPEED_NOISE * window.seconds)[:, None, None]
        return np.nan_to_num(errors).ravel() / math.sqrt(len(window.seconds))

    def _try(self, deviations: Array, changed: Sequence[int]) -> bool:
        """Adopts the deviations if they lower the cost. They differ from the present ones only in these windows."""
        residuals = list(self._residuals)
        for number in changed:
            residuals[number] = self._residual(self._windows[number], deviations)
        if better := _cost(residuals, deviations) < _cost(self._residuals, self._deviations):
            self._deviations, self._residuals = deviations, residuals
        return better

    def _linearised(self, step: float) -> tuple[Array, Array]:
        """Returns the Hessian and the gradient of half the cost."""
        jacobians = [np.zeros((len(residual), self._deviations.size)) for residual in self._residuals]
        for column, (place, numbers) in enumerate(self._uses.items()):
            tried = self._deviations.copy()
            tried[place] += step
            for number in numbers:
                jacobians[number][:, column] = (
                    self._residual(self._windows[number], tried) - self._residuals[number]
                ) / step
        hessian, gradient = np.eye(self._deviations.size), self._deviations.ravel().copy()
        for jacobian, residual in zip(jacobians, self._residuals, strict=True):
            weight = _MEASUREMENTS_PER_WINDOW / (1 + residual @ residual)
            hessian += weight * jacobian.T @ jacobian
            gradient += weight * jacobian.T @ residual
        return hessian, gradient


def _may_show(window: SolidWindow, row: int, name: str) -> bool:
    """Returns whether a window's motion may depend on one value of a kind's material."""
    free = [other for other, body in zip(window.rows, window.layout.bodies, strict=True) if not body.is_fixed]
    if name == "density":
        return row in free and len(set(free)) > 1
    if name == "table_friction":
        return row in free
    return row in window.rows and (name == "restitution" or len(window.rows) > 1)


def _cost(residuals: Sequence[Array], deviations: Array) -> float:
    """Returns Cauchy's loss of the windows, which one that a hand upset cannot sway, plus that of the prior."""
    return _MEASUREMENTS_PER_WINDOW * sum(math.log1p(each @ each) for each in residuals) + float((deviations**2).sum())


def _differences(window: SolidWindow, changes: Mapping[int, Mapping[str, float]]) -> Array:
    """Simulates a window with each kind's deviations. Returns (frames, bodies, 12) errors of the centres and shapes."""
    bodies = [
        Adjustment(changes.get(row, {})).of(body) for row, body in zip(window.rows, window.layout.bodies, strict=True)
    ]
    try:
        run = Run(start_world(replace(window.layout, bodies=bodies)), window.schedule, {})
        run.advance(math.ceil(window.seconds[-1] / TIME_STEP))
    except VividNetError:
        return _FAILED + np.repeat(0 * window.seen[..., :1], 12, axis=2)
    states, seen = run.states_at(window.seconds), window.seen
    sizes = np.array([body.item.solid.size if body.item.solid else (0, 0, 0) for body in bodies])
    shapes = _shape_tensors(states[..., 3:7], sizes) - _shape_tensors(seen[..., 3:7], seen[..., 7:])
    return np.concatenate((states[..., :3] - seen[..., :3], shapes), axis=2)


def _shape_tensors(orientations: Array, sizes: Array) -> Array:
    """Returns (…, 9) numbers that say how solids lie, and are the same however a solid's own axes are numbered."""
    axes = rotated(orientations[..., None, :], np.eye(3))
    return np.einsum("...ki,...k,...kj->...ij", axes, sizes / 4, axes).reshape(*orientations.shape[:-1], 9)
