"""The decision matrix (table 5.2), which counts how often the operator chose each remedy when each feature held."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy
from vividnet_ros.learning.questions.situation import Feature
from vividnet_ros.scene.planar.polygons import Array

# The matrix's columns: the four remedies of 5.3.1.
REMEDIES = (Remedy.NEW_ROUTE, Remedy.NEW_CAPSULE, Remedy.MORE_DATA, Remedy.NEW_ATTRIBUTE)
# The pseudo-count added to every cell. It keeps an unseen combination possible, and is small so that the first few
# answers already decide the ranking.
_PRIOR = 0.2
# The matrix is sure once the operator chose the same remedy this many times in a row for the same features. Fewer would
# save questions sooner, but risk more wrong lessons.
SURE_AFTER = 5


class DecisionMatrix:
    """Predicts the operator's choice of remedy from earlier answers.

    `counts` is (Feature, REMEDIES). Only the operator's answers that still stand count, so an undo takes one out.
    """

    def __init__(self, knowledge: Knowledge) -> None:
        answers = [lesson for lesson in knowledge.lessons if lesson.features and not lesson.alone]
        self.counts, self._totals = np.zeros((len(Feature), len(REMEDIES)), int), np.zeros(len(REMEDIES))
        for lesson in (lesson for lesson in answers if lesson.remedy in REMEDIES):
            self.counts[_feature_mask(lesson.features), REMEDIES.index(lesson.remedy)] += 1
            self._totals[REMEDIES.index(lesson.remedy)] += 1
        mistakes = [e for e in knowledge.entries if isinstance(e, Lesson) and e.alone and e.id in knowledge.undone]
        self._choices = [
            (lesson.features, Remedy.NONE if lesson.alone else lesson.remedy)
            for lesson in sorted((*answers, *mistakes), key=lambda lesson: lesson.id)
        ]

    def probabilities(self, features: Sequence[int]) -> dict[Remedy, float]:
        """Returns each remedy's probability given the features, by naive Bayes.

        The thesis sums the rows, which lets the commonest remedy outvote a telling feature.
        """
        shares = (self.counts + _PRIOR) / (self._totals + 2 * _PRIOR)
        odds = (self._totals + 1) * np.where(_feature_mask(features)[:, None], shares, 1 - shares).prod(axis=0)
        return dict(zip(REMEDIES, (odds / odds.sum()).tolist(), strict=True))

    def is_sure(self, features: Sequence[int], remedy: Remedy) -> bool:
        """Returns whether the last `SURE_AFTER` choices with these features were all this remedy.

        An answer of "ignore this" breaks the run, and so does an undone decision of the agent's.
        """
        recent = [chosen for held, chosen in self._choices if set(held) == set(features)][-SURE_AFTER:]
        return recent == [remedy] * SURE_AFTER


def _feature_mask(features: Sequence[int]) -> Array:
    return np.array([feature in features for feature in Feature])
