"""A trained primitive, behind the same interface as any other that is added."""

import cmath
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vividnet_ros.capsules.knowledge.lessons import Training
from vividnet_ros.capsules.marks.ink import MIDDLE, face_of
from vividnet_ros.capsules.marks.tracing import traced
from vividnet_ros.capsules.marks.weights import unpacked
from vividnet_ros.capsules.primitive.plugins import Patch, Reading
from vividnet_ros.scene.planar import geometry

# It imports torch, which only perception needs.
if TYPE_CHECKING:
    from vividnet_ros.capsules.marks.classifier import MarkClassifier


class MarkReader:
    printed = True

    def __init__(self, training: Training) -> None:
        self.training = training

    def specimens(self) -> list[Reading]:
        return [
            Reading(own.symbol, geometry.outline(own), 1, 0, own.symmetry, own.colour, own.attributes.get("value"))
            for own in self.training.specimens
        ]

    def read(self, patches: Sequence[Patch]) -> list[Reading | None]:
        readings: list[Reading | None] = [None] * len(patches)
        faces = {index: face for index, own in enumerate(patches) if (face := face_of(own.instance, own.sample))}
        if not faces:
            return readings
        verdicts = self._judge([own.ink for own in faces.values()], [cmath.phase(own.step) for own in faces.values()])
        for (index, (ink, corner, step)), verdict in zip(faces.items(), verdicts, strict=True):
            if (outline := traced(verdict.picture)) is not None:
                specimen, rival = (self.training.specimens[kind] for kind in (verdict.kind, verdict.rival))
                readings[index] = Reading(
                    specimen.symbol,
                    corner + step * (ink.centre + cmath.rect(ink.scale, verdict.turn) * (outline - MIDDLE)),
                    verdict.p,
                    geometry.wrapped(cmath.phase(step) + self._judge.heading(ink, verdict)),
                    specimen.symmetry,
                    (ink.colour[::-1] / 255).tolist(),
                    specimen.attributes.get("value"),
                    rival.symbol if verdict.rival_p else "",
                    verdict.rival_p,
                )
        return readings

    @cached_property
    def _judge(self) -> "MarkClassifier":
        from vividnet_ros.capsules.marks.classifier import MarkClassifier

        return MarkClassifier.of(unpacked(self.training.weights, len(self.training.specimens)))
