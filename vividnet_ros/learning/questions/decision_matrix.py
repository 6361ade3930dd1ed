"""The decision matrix (table 5.2): which remedy the operator chose, for each feature that held."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy
from vividnet_ros.learning.questions.situation import Feature
from vividnet_ros.scene.planar.polygons import Array

REMEDIES = (Remedy.NEW_ROUTE, Remedy.NEW_CAPSULE, Remedy.MORE_DATA, Remedy.NEW_ATTRIBUTE)
# Every cell starts as if it held this many answers.
_PRIOR = 0.2
# It is sure once the operator's last so many answers in the same situation all agree with it.
SURE_AFTER = 5


class DecisionMatrix:
    """`counts` is (Feature, REMEDIES). Only an operator's standing answers count, so an undo takes one out again."""

    def __init__(self, knowledge: Knowledge) -> None:
        answers = [lesson for lesson in knowledge.lessons if lesson.features and not lesson.alone]
        self.counts, self._totals = np.zeros((len(Feature), len(REMEDIES)), int), np.zeros(len(REMEDIES))
        for lesson in (lesson for lesson in answers if lesson.remedy in REMEDIES):
            self.counts[_held(lesson.features), REMEDIES.index(lesson.remedy)] += 1
            self._totals[REMEDIES.index(lesson.remedy)] += 1
        mistakes = [e for e in knowledge.entries if isinstance(e, Lesson) and e.alone and e.id in knowledge.undone]
        self._verdicts = [
            (lesson.features, Remedy.NONE if lesson.alone else lesson.remedy)
            for lesson in sorted((*answers, *mistakes), key=lambda lesson: lesson.id)
        ]

    def chances(self, features: Sequence[int]) -> dict[Remedy, float]:
        """By naive Bayes. The thesis sums the rows, which lets the commonest remedy outvote a telling feature."""
        shares = (self.counts + _PRIOR) / (self._totals + 2 * _PRIOR)
        odds = (self._totals + 1) * np.where(_held(features)[:, None], shares, 1 - shares).prod(axis=0)
        return dict(zip(REMEDIES, (odds / odds.sum()).tolist(), strict=True))

    def is_sure(self, features: Sequence[int], remedy: Remedy) -> bool:
        """An ignored question and an undone decision count against it."""
        recent = [chosen for held, chosen in self._verdicts if set(held) == set(features)][-SURE_AFTER:]
        return recent == [remedy] * SURE_AFTER


def _held(features: Sequence[int]) -> Array:
    return np.array([feature in features for feature in Feature])
