"""The physics model: all that has been learnt or stated of this world's laws."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.model import METRES, PIXELS, Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import MOUNTING

# Mass for each square unit, where no mass is stated.
DENSITY = {PIXELS: 1e-3, METRES: 10.0}
# The holder of what is fixed to the table or the room.
GROUND = 0
DRAWS = 16
# The slope network's arrays, by their names in torch. They are part of the stored format.
SLOPE_SHAPES = {
    "low": (2,), "high": (2,), "strength": (1,),
    "layers.0.weight": (16, 2), "layers.0.bias": (16,),
    "layers.2.weight": (16, 16), "layers.2.bias": (16,),
    "layers.4.weight": (2, 16), "layers.4.bias": (2,),
}  # fmt: skip

# The first places among the model's numbers. A mass, and a pull, grow with a body's area to the powers given.
GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH, _FIRST_TRAIT = range(5)
_UNLEARNT = np.zeros(_FIRST_TRAIT + len(Trait))
_UNLEARNT[[MASS_GROWTH, _FIRST_TRAIT + Trait.RESTITUTION, _FIRST_TRAIT + Trait.FRICTION]] = 1, 0.8**0.5, 0.2**0.5


def spreads(size: float) -> Array:
    """How far the traits of a body of this size may lie from the usual ones, as standard deviations."""
    return np.array([1.0, 0.15, 0.12, 0.2, 0.01 * size, 0.4, 0.02 / size, size, 0.4, 1.0])


class JointType(str, Enum):
    """How a joint holds. Each leaves one degree of freedom, but for the first, which leaves none."""

    STATIC = "static"
    PINNED = "pinned"
    SLIDING = "sliding"


@dataclass(frozen=True)
class BodyKind:
    """Primitives that look alike. `look` is a typical one, at the origin and unturned.

    `stretch` is the share by which an elastic one's size varies, and 0 for a rigid one. The counts
    are the evidence: frames in which it was seen and in which it moved, impacts, and times that something
    passed through it.
    """

    id: int
    look: Instance
    solid: bool = True
    stretch: float = 0.0
    frames: int = 0
    moving: int = 0
    impacts: int = 0
    passes: int = 0


@dataclass(frozen=True)
class Joint:
    """Bodies of one kind are held by those of another, or by the ground.

    `arm` is the joint's place on the body, in the frame of its kind's look. `anchor` and a slider's
    `axis` lie likewise on the holder, or in the picture. Unless it holds `everywhere`, it holds only
    bodies that are at the anchor. `clips` and `impacts` are those through which it was seen to hold.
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
    """Two kinds act on each other at a distance. `span` is the distance at which their looks touch."""

    kinds: tuple[int, int]
    span: float
    frames: int = 0


@dataclass(frozen=True)
class Statement:
    """Properties that the user gave to a kind, to a symbol, or with neither to the world and all in it.

    `example` is a taught symbol as it is drawn, by which its stated mass sets the scale of all others.
    """

    values: Mapping[str, float]
    kind: int = 0
    symbol_id: int = 0
    example: Instance | None = None


@dataclass(frozen=True, eq=False)
class PhysicsModel:
    """`numbers` are the world's own, then the traits of a body of no known kind, then those of each kind, and then
    each pull's curve. `sigmas` are their standard deviations, and `draws` are (DRAWS, numbers) errors that they
    might have together.

    `slope` holds the weights of the network that gives the table's own acceleration at each place, if it has any.
    `calibration` pairs seconds ahead with the factor by which real errors exceeded the drawn ones.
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

    @property
    def has_learnt(self) -> bool:
        """Whether watching has given it any kind or any number."""
        return bool(self.kinds or self.sigmas.any())

    def trait_places(self) -> Array:
        """Where each trait lies among the numbers: (1 + kinds, Trait), with a body of no known kind first."""
        return _FIRST_TRAIT + np.arange((1 + len(self.kinds)) * len(Trait)).reshape(-1, len(Trait))

    def curve_places(self) -> Array:
        """Likewise (pulls, KNOTS)."""
        return self.trait_places().max() + 1 + np.arange(len(self.pulls) * len(KNOTS)).reshape(-1, len(KNOTS))

    def row(self, kind_id: int) -> int:
        """A kind's row of `trait_places`, or 0 if there is no such kind."""
        return next((row for row, kind in enumerate(self.kinds, 1) if kind.id == kind_id), 0)

    def rearranged(self, kinds: tuple[BodyKind, ...], pulls: tuple[Pull, ...]) -> "PhysicsModel":
        """The model with these kinds and pulls. A new kind has the usual traits, and a new pull no strength."""
        curves = dict(zip((pull.kinds for pull in self.pulls), self.curve_places(), strict=True))
        places = np.concatenate(
            (
                np.arange(_FIRST_TRAIT),
                self.trait_places()[[0, *(self.row(kind.id) for kind in kinds)]].ravel(),
                *(curves.get(pull.kinds, np.full(len(KNOTS), -1)) for pull in pulls),
            )
        )
        # A place that was there before keeps its errors. One that is copied from the usual traits has none yet.
        own = np.zeros(len(places), bool)
        own[np.unique(places, return_index=True)[1]] = True
        known = places >= 0
        ids = {GROUND, *(kind.id for kind in kinds)}
        return replace(
            self,
            kinds=kinds,
            pulls=pulls,
            joints=tuple(joint for joint in self.joints if {joint.kind, joint.holder} <= ids),
            numbers=self.numbers[places] * known,
            sigmas=self.sigmas[places] * (own & known),
            draws=self.draws[:, places] * (own & known),
        )

    def in_unit(self, unit: str) -> "PhysicsModel":
        """What holds for scenes in this unit. No kind that was learnt in another does, nor any joint to one."""
        if unit == self.unit:
            return self
        statements = tuple(
            replace(said, values={name: own for name, own in said.values.items() if name not in MOUNTING})
            if said.values.get("holder")
            else said
            for said in self.statements
            if not said.kind
        )
        return PhysicsModel(self.revision, unit, statements=statements)
