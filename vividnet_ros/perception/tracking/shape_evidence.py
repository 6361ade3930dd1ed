"""Evidence for a track's shape, added up over its sightings, so that a highlight or a blur does not rename it."""

from typing import NamedTuple

from vividnet_ros.scene.model import Instance

# Evidence fades by this factor with each sighting, so about the last twenty count.
_FADING = 0.95
# Another shape takes over once it has this many times the evidence of the present one.
_LEAD = 1.4


class ShapeClass(NamedTuple):
    """A symbol, with a disc told from an ellipse, since only the ellipse has an angle."""

    symbol: str
    round: bool

    @classmethod
    def of(cls, item: Instance) -> "ShapeClass":
        return cls(item.symbol, item.symmetry == 0)


class ShapeEvidence:
    def __init__(self, first: Instance) -> None:
        self.form = ShapeClass.of(first)
        self._weights: dict[ShapeClass, float] = {}

    def add(self, item: Instance, weight: float) -> None:
        """`weight` is from 0 to 1, for how clearly it was seen."""
        self._weights = {form: _FADING * earlier for form, earlier in self._weights.items()}
        form = ShapeClass.of(item)
        self._weights[form] = self._weights.get(form, 0.0) + weight
        if self._weights[form] > _LEAD * self._weights.get(self.form, 0.0):
            self.form = form
