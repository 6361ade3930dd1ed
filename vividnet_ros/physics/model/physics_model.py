"""The physics model: everything that has been learnt or stated about this world's laws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from vividnet_ros.physics.planar.networks.learnt_networks import Residual, packed
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.model import METRES, PIXELS, Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import MOUNTING

# The mass per unit of area where no mass is stated. Watching shows only ratios of masses, so this just sets a
# convenient scale: a mass of about 1 for a square of 32 pixels, and in metres the kilograms of a plate 1 cm thick and
# as dense as water.
DENSITY = {PIXELS: 1e-3, METRES: 10.0}
# The `holder` of a joint to the table or the room. No kind has this id.
GROUND = 0
# The number of error samples that a model keeps. Each costs two roll-outs in a prediction with uncertainty, and fewer
# would make that uncertainty noisier. It is part of the stored format.
DRAWS = 16
# The standard deviation of the logarithm of each of a `Material`'s values, before anything is learnt.
MATERIAL_SPREADS = {"density": 0.5, "restitution": 0.7, "friction": 0.3, "table_friction": 0.3}

# The first indices into a model's `numbers`. The two growths are the powers of a body's area by which its mass and its
# pulls grow within a kind.
GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH, _FIRST_TRAIT = range(5)
# The `numbers` before any learning: no gravity or drag, mass in proportion to area, restitution 0.8 and friction 0.2.
_UNLEARNT = np.zeros(_FIRST_TRAIT + len(Trait))
_UNLEARNT[[MASS_GROWTH, _FIRST_TRAIT + Trait.RESTITUTION, _FIRST_TRAIT + Trait.FRICTION]] = 1, 0.8**0.5, 0.2**0.5


def trait_prior_sigmas(size: float) -> Array:
    """Returns the prior standard deviation of each `Trait` around its usual value, for a body of this size."""
    return np.array([1.0, 0.15, 0.12, 0.2, 0.01 * size, 0.4, 0.02 / size, size, 0.4, 1.0])


class JointType(str, Enum):
    """The type of a joint. `STATIC` leaves no degree of freedom, and the others leave one."""

    STATIC = "static"
    PINNED = "pinned"
    SLIDING = "sliding"


@dataclass(frozen=True)
class Material:
    """What a solid is made of. The defaults are about those of wood, with the density of water.

    `density` is in kg/m³, and `table_friction` is the coefficient against the table times gravity. `spreads` has the
    standard deviation of each value's logarithm.
    """

    density: float = 1000.0
    restitution: float = 0.15
    friction: float = 0.5
    table_friction: float = 4.9
    spreads: Mapping[str, float] = field(default_factory=MATERIAL_SPREADS.copy)

    def deviating(self, deviations: Mapping[str, float]) -> "Material":
        """Returns the material with the named values changed by these numbers of their standard deviations."""
        values: dict[str, Any] = {
            name: getattr(self, name) * math.exp(count * self.spreads[name]) for name, count in deviations.items()
        }
        values["restitution"] = min(values.get("restitution", self.restitution), 1.0)
        return replace(self, **values)

    def is_learnt(self, name: str) -> bool:
        """Returns whether watching has made a value clearly surer than its default."""
        return self.spreads[name] < 0.8 * MATERIAL_SPREADS[name]


@dataclass(frozen=True)
class BodyKind:
    """A group of primitives that look alike, and so share their physical properties.

    `look` is a typical member, at the origin and unturned. `stretch` is the share by which an elastic kind's size
    varies, and 0 for a rigid kind. The counts are the evidence: the frames in which the kind was seen and in which it
    was moving, its impacts, and the times that something passed through it. A kind that has been seen to make `pushes`,
    as a robot's finger does, is driven. A kind of solids has a `material`, in place of its row of traits.
    """

    id: int
    look: Instance
    solid: bool = True
    stretch: float = 0.0
    frames: int = 0
    moving: int = 0
    impacts: int = 0
    passes: int = 0
    pushes: int = 0
    material: Material | None = None


@dataclass(frozen=True)
class Joint:
    """A learnt joint, by which bodies of one `kind` are held by bodies of the kind `holder`, or by the ground.

    `arm` is the joint's position on the held body, in the frame of its kind's look. `anchor` and a slider's `axis` are
    in the frame of the holder's look or, for the ground, of the episode's first picture. Unless `everywhere` is set,
    the joint holds only bodies that are at the anchor. `clips` and `impacts` count those through which it was seen to
    hold.
    """

    hold: JointType
    kind: int
    holder: int = GROUND
    arm: complex = 0j
    anchor: complex = 0j
    axis: complex = 0j
    everywhere: bool = False
    clips: int = 0
    impacts: int = 0


@dataclass(frozen=True)
class Pull:
    """A force at a distance between two kinds. `span` is the distance at which their looks touch."""

    kinds: tuple[int, int]
    span: float
    frames: int = 0


@dataclass(frozen=True)
class Statement:
    """Properties that the user stated for a kind or a symbol or, if neither is set, for the world and all its bodies.

    `example` is a drawing of a taught symbol. Comparing its stated mass with its default mass gives the scale of all
    other masses.
    """

    values: Mapping[str, float]
    kind: int = 0
    symbol_id: int = 0
    example: Instance | None = None


@dataclass(frozen=True, eq=False)
class PhysicsModel:
    """The kinds of body, their joints and pulls, the fitted parameters, and the user's statements.

    `numbers` is the vector of fitted parameters: the world's four, then the traits of a body of no known kind, then the
    traits of each kind, and then each pull's curve. `sigmas` are their standard deviations, and `draws` are (DRAWS,
    numbers) samples of their correlated errors.

    `slope` holds the weights of the network for the table's acceleration at each position, or is empty.
    `impact_residual` and `motion_residual` are the networks that add to φ_R and φ_O what the numbers cannot.
    `calibration` pairs a time ahead, in seconds, with the factor by which real prediction errors exceeded the sampled
    ones.
    """

    revision: int = 0
    unit: str = PIXELS
    kinds: tuple[BodyKind, ...] = ()
    joints: tuple[Joint, ...] = ()
    pulls: tuple[Pull, ...] = ()
    numbers: Array = field(default_factory=_UNLEARNT.copy)
    sigmas: Array = field(default_factory=lambda: np.zeros(len(_UNLEARNT)))
    draws: Array = field(default_factory=lambda: np.zeros((DRAWS, len(_UNLEARNT))))
    slope: Mapping[str, Array] = field(default_factory=dict)
    calibration: tuple[tuple[float, float], ...] = ()
    statements: tuple[Statement, ...] = ()
    impact_residual: Residual | None = None
    motion_residual: Residual | None = None

    @cached_property
    def networks(self) -> Array:
        """The learnt networks, in the form that the simulator reads."""
        return packed(self.slope, self.impact_residual, self.motion_residual)

    @property
    def has_learnt(self) -> bool:
        """Whether any kind or any number has been learnt from watching."""
        return bool(self.kinds or self.sigmas.any())

    def trait_indices(self) -> Array:
        """Returns the traits' (1 + kinds, Trait) indices into `numbers`. Row 0 is for a body of no known kind."""
        return _FIRST_TRAIT + np.arange((1 + len(self.kinds)) * len(Trait)).reshape(-1, len(Trait))

    def curve_indices(self) -> Array:
        """Returns the (pulls, KNOTS) indices of the pulls' curves into `numbers`."""
        return self.trait_indices().max() + 1 + np.arange(len(self.pulls) * len(KNOTS)).reshape(-1, len(KNOTS))

    def row(self, kind_id: int) -> int:
        """Returns a kind's row of `trait_indices`, or 0 if there is no such kind."""
        return next((row for row, kind in enumerate(self.kinds, 1) if kind.id == kind_id), 0)

    def rearranged(self, kinds: tuple[BodyKind, ...], pulls: tuple[Pull, ...]) -> "PhysicsModel":
        """Returns the model with these kinds and pulls, keeping the numbers of those that it already has.

        A new kind gets the traits of a body of no known kind, and a new pull has no strength.
        """
        curves = dict(zip((pull.kinds for pull in self.pulls), self.curve_indices(), strict=True))
        rows = [0, *(self.row(kind.id) for kind in kinds)]
        places = np.concatenate(
            (
                np.arange(_FIRST_TRAIT),
                self.trait_indices()[rows].ravel(),
                *(curves.get(pull.kinds, np.full(len(KNOTS), -1)) for pull in pulls),
            )
        )
        # A number that existed before keeps its errors. One that is copied from the default traits has none yet.
        first_use = np.zeros(len(places), bool)
        first_use[np.unique(places, return_index=True)[1]] = True
        known = places >= 0
        ids = {GROUND, *(kind.id for kind in kinds)}
        return replace(
            self,
            kinds=kinds,
            pulls=pulls,
            joints=tuple(joint for joint in self.joints if {joint.kind, joint.holder} <= ids),
            numbers=self.numbers[places] * known,
            sigmas=self.sigmas[places] * (first_use & known),
            draws=self.draws[:, places] * (first_use & known),
            impact_residual=self.impact_residual and self.impact_residual.for_rows(rows),
            motion_residual=self.motion_residual and self.motion_residual.for_rows(rows),
        )

    def in_unit(self, unit: str) -> "PhysicsModel":
        """Returns the model for scenes in `unit`.

        If that is another unit, everything learnt is dropped, along with statements about kinds and stated joints to a
        kind.
        """
        if unit == self.unit:
            return self
        statements = tuple(
            replace(statement, values={name: value for name, value in statement.values.items() if name not in MOUNTING})
            if statement.values.get("holder")
            else statement
            for statement in self.statements
            if not statement.kind
        )
        return PhysicsModel(self.revision, unit, statements=statements)
