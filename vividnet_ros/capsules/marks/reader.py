"""Presents a trained mark classifier through the `Primitive` interface that plug-ins use."""

import cmath
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vividnet_ros.capsules.knowledge.lessons import Training
from vividnet_ros.capsules.marks.weights import unpacked
from vividnet_ros.capsules.primitive.plugins import Patch, Reading
from vividnet_ros.scene.planar import geometry

# Reading takes torch and OpenCV, which only perception needs, so its modules are imported on first use.
if TYPE_CHECKING:
    from vividnet_ros.capsules.marks.classifier import MarkClassifier


class MarkReader:
    """A trained primitive, which reads the marks printed on objects. Its network is loaded on first use."""

    printed = True

    def __init__(self, training: Training) -> None:
        self.training = training

    def specimens(self) -> list[Reading]:
        """Returns the typical drawing of each class, as stored in training."""
        return [
            Reading(mark.symbol, geometry.outline(mark), 1, 0, mark.symmetry, mark.colour, mark.attributes.get("value"))
            for mark in self.training.specimens
        ]

    def read(self, patches: Sequence[Patch]) -> list[Reading | None]:
        """Returns the best reading of the print on each patch, in frame pixels, or None where there is no print."""
        from vividnet_ros.capsules.marks.ink import MIDDLE, face_of
        from vividnet_ros.capsules.marks.tracing import traced

        readings: list[Reading | None] = [None] * len(patches)
        faces = {index: face for index, patch in enumerate(patches) if (face := face_of(patch.instance, patch.sample))}
        if not faces:
            return readings
        results = self._classifier(
            [found.ink for found in faces.values()], [cmath.phase(found.step) for found in faces.values()]
        )
        for (index, (ink, corner, step)), result in zip(faces.items(), results, strict=True):
            if (outline := traced(result.picture)) is not None:
                specimen, rival = (self.training.specimens[kind] for kind in (result.kind, result.rival))
                readings[index] = Reading(
                    specimen.symbol,
                    corner + step * (ink.centre + cmath.rect(ink.scale, result.turn) * (outline - MIDDLE)),
                    result.p,
                    geometry.wrapped(cmath.phase(step) + self._classifier.heading(ink, result)),
                    specimen.symmetry,
                    (ink.colour[::-1] / 255).tolist(),
                    specimen.attributes.get("value"),
                    rival.symbol if result.rival_p else "",
                    result.rival_p,
                )
        return readings

    @cached_property
    def _classifier(self) -> "MarkClassifier":
        from vividnet_ros.capsules.marks.classifier import MarkClassifier

        return MarkClassifier.of(unpacked(self.training.weights, len(self.training.specimens)))
