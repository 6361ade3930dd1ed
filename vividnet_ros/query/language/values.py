"""Evaluates the values in a fabrication's changes and a prediction's actions."""

from collections.abc import Iterable

from vividnet_ros.errors import NamedError
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Constant, Expression
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.vocabulary import Vocabulary

# The target that stands for every object, as in `FORCE (0, 1) ON scene`.
SCENE = "scene"


def number(
    value: float | Expression, scene: Observation, item: Instance | None = None, vocabulary: Vocabulary | None = None
) -> float:
    """Evaluates a value in the scene, and raises an error unless it is a number. Bare fields belong to `item`."""
    if not isinstance(value, Expression):
        return float(value)
    if isinstance(value.tree, Constant) and isinstance(value.tree.value, float):
        return value.tree.value
    evaluator = Evaluator(vocabulary, scene.stamp_ns)
    (found,) = evaluator.values(value.tree, Rows.of(scene, item)).listed()
    evaluator.check()
    if found is None or isinstance(found, str):
        cause = f"{value.text} must be a number, but it is {'undefined' if found is None else repr(found)}"
        raise NamedError(cause, value.text)
    return float(found)


def unique_settings(settings: Iterable[tuple[str, float | Expression]]) -> dict[str, float | Expression]:
    """Returns the (name, value) pairs as a dictionary, and raises an error if a name is given twice."""
    values: dict[str, float | Expression] = {}
    for name, value in settings:
        if name in values:
            raise NamedError(f"{name} is given twice", name)
        values[name] = value
    return values
