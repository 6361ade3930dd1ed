"""Evaluates the values in a fabrication's changes, a prediction's actions and a rendering's camera."""

import math
from collections.abc import Iterable, Sequence

from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Constant, Expression
from vividnet_ros.scene.model import Instance, Observation, Pose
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


def looking_at(eye: Sequence[float], target: Sequence[float]) -> Pose:
    """Returns the pose of a level optical frame at `eye` that looks at `target`: z ahead, x right and y down.

    Up is the side of the surface that the eye is on, since z may point into the surface.
    """
    x, y, z = (end - start for start, end in zip(eye, target, strict=True))
    if not (x or y or z):
        raise VividNetError("RENDER FROM and TO are the same point, so the camera looks nowhere")
    up, across = -1 if eye[2] < 0 else 1, math.hypot(x, y)
    angle = math.remainder(math.atan2(y, x) - up * math.pi / 2, math.tau) if across else 0.0
    return Pose(eye[0], eye[1], angle, eye[2], math.atan2(-up * across, z))


def unique_settings(settings: Iterable[tuple[str, float | Expression]]) -> dict[str, float | Expression]:
    """Returns the (name, value) pairs as a dictionary, and raises an error if a name is given twice."""
    values: dict[str, float | Expression] = {}
    for name, value in settings:
        if name in values:
            raise NamedError(f"{name} is given twice", name)
        values[name] = value
    return values
