"""Votes on a track's shape over its recent sightings, so that a highlight or blur does not change its symbol."""

from typing import NamedTuple

from vividnet_ros.scene.model import Instance

# Evidence decays by this factor with each sighting, so about the last twenty count. A value nearer 1 is steadier, but
# slower to correct a wrong first reading.
_DECAY = 0.95
# Another shape takes over once it has this many times the evidence of the present one. The hysteresis stops flicker
# between two shapes that are about equally likely.
_SWITCH_RATIO = 1.4


class ShapeClass(NamedTuple):
    """A symbol and whether it is round. This tells a disc from an ellipse, since only the ellipse has an angle."""

    symbol: str
    round: bool

    @classmethod
    def of(cls, item: Instance) -> "ShapeClass":
        return cls(item.symbol, item.symmetry == 0)


class ShapeEvidence:
    """An exponentially decaying vote among shapes. `shape_class` is the current winner."""

    def __init__(self, first: Instance) -> None:
        self.shape_class = ShapeClass.of(first)
        self._weights: dict[ShapeClass, float] = {}

    def add(self, item: Instance, weight: float) -> None:
        """Adds a vote for the item's shape. `weight`, from 0 to 1, is how clearly the item was seen."""
        self._weights = {shape_class: _DECAY * earlier for shape_class, earlier in self._weights.items()}
        shape_class = ShapeClass.of(item)
        self._weights[shape_class] = self._weights.get(shape_class, 0.0) + weight
        if self._weights[shape_class] > _SWITCH_RATIO * self._weights.get(self.shape_class, 0.0):
            self.shape_class = shape_class
