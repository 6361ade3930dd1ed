"""The agent's messages to the oracle: questions, suggested answers, and reports of what was learnt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vividnet_ros.capsules.knowledge.lessons import Remedy
from vividnet_ros.expressions.names import name_of
from vividnet_ros.learning.questions.decision_matrix import DecisionMatrix
from vividnet_ros.learning.questions.situation import Feature, Situation
from vividnet_ros.scene.model import Instance

# Marks the place in a suggestion where the operator must supply a word.
BLANK = "..."
# How a question describes the difference from a known symbol, for each feature.
_DIFFERENCES = {Feature.POSE_ONLY: "in another pose or shape", Feature.UNUSED_ATTRIBUTE: "in another style"}


@dataclass(frozen=True)
class Suggestion:
    """A likely answer. Where `text` has a `BLANK`, the operator must give the word."""

    text: str
    remedy: Remedy
    probability: float = 0.0
    symbol: str = ""
    attribute: str = ""


@dataclass(frozen=True)
class Question:
    """A question to the operator about some parts.

    `parts` are as they were in the frame with this source and stamp, and `tracks` are the tracks that they last had.
    `imagined_in` is the id of the predicted or fabricated observation that raised the question, or 0.
    """

    id: int
    text: str
    tracks: tuple[int, ...]
    source: str = ""
    stamp_ns: int = 0
    parts: tuple[Instance, ...] = ()
    situation: Situation = Situation()  # noqa: RUF009
    suggestions: tuple[Suggestion, ...] = ()
    imagined_in: int = 0


@dataclass(frozen=True)
class Learnt:
    """The result of an answer. `lesson` is the number to undo it by, or 0 if nothing changed."""

    remedy: Remedy
    symbol: str
    message: str
    attribute: str = ""
    lesson: int = 0


def describe(parts: Sequence[Instance]) -> str:
    """Returns a count of the parts in words, such as "1 circle, 1 square and 3 triangles"."""
    counts = sorted(Counter("object" if part.look and not part.solid else name_of(part) for part in parts).items())
    *first, last = (f"{n} {name}{('es' if name.endswith('x') else 's') * (n > 1)}" for name, n in counts)
    return f"{', '.join(first)} and {last}" if first else last


def with_article(noun: str) -> str:
    """Returns the noun after "a" or "an", going by its first letter."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def with_wording(question: Question, matrix: DecisionMatrix) -> Question:
    """Returns the question with its text and ranked suggestions. If the text names a symbol, "yes" answers it."""
    features, symbol, attribute = vars(question.situation).values()
    seen = f"I {'imagine' if question.imagined_in else 'see'} {describe(question.parts)}"
    if not symbol:
        together = " that stay together" if len(question.parts) > 1 else " that has no name"
        text, offers = f"{seen}{together}. What is this?", [Suggestion(f"this is a {BLANK}", Remedy.NEW_CAPSULE)]
    else:
        thing = with_article(symbol)
        difference = next(
            (words for feature, words in _DIFFERENCES.items() if feature in features), "not quite the same"
        )
        asked = f"this {symbol} {attribute}" if attribute else f"this {thing}"
        text = f"{seen}, like {thing} but {difference}. Is {asked}?"
        offers = [
            *[Suggestion(f"this {symbol} is {attribute}", Remedy.MORE_DATA, 0.0, symbol, attribute)] * bool(attribute),
            Suggestion(f"this is {thing}", Remedy.NEW_ROUTE, 0.0, symbol),
            Suggestion(f"this {symbol} is {BLANK}", Remedy.NEW_ATTRIBUTE, 0.0, symbol),
            Suggestion(f"no, this is a {BLANK}", Remedy.NEW_CAPSULE),
        ]
        if any(part.solid or part.look for part in question.parts):
            offers = [offer for offer in offers if offer.remedy in (Remedy.NEW_ROUTE, Remedy.NEW_CAPSULE)]
    probabilities = matrix.probabilities(features)
    total = sum(probabilities[offer.remedy] for offer in offers)
    ranked = sorted(
        (replace(o, probability=probabilities[o.remedy] / total) for o in offers), key=lambda o: -o.probability
    )
    return replace(question, text=text, suggestions=(*ranked, Suggestion("ignore this", Remedy.IGNORE)))
