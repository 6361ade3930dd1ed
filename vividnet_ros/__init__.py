"""A robot's imagination: scene graphs, episodic memory, intuitive physics and queries.

`Client` and the names in `__all__` are the library's public surface. Everything in the submodules may change.
docs/tour.md follows one frame and one query through the submodules, and docs/glossary.md defines their terms.
"""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

# For editors and type checkers, which cannot follow `__getattr__`.
if TYPE_CHECKING:
    action: Any
    msg: Any
    srv: Any
    from vividnet_ros.capsules.primitive.plugins import Patch as Patch
    from vividnet_ros.capsules.primitive.plugins import Primitive as Primitive
    from vividnet_ros.capsules.primitive.plugins import Reading as Reading
    from vividnet_ros.capsules.primitive.sdf_shape import SignedDistanceShape as SignedDistanceShape
    from vividnet_ros.errors import Status as Status
    from vividnet_ros.errors import VividNetError as VividNetError
    from vividnet_ros.learning.editing.catalogue import Entry as Entry
    from vividnet_ros.learning.editing.catalogue import Symbol as Symbol
    from vividnet_ros.learning.questions.question import Learnt as Learnt
    from vividnet_ros.learning.questions.question import Question as Question
    from vividnet_ros.memory.crossings import Crossing as Crossing
    from vividnet_ros.memory.prediction_monitor import Surprise as Surprise
    from vividnet_ros.memory.replay.result import Result as Result
    from vividnet_ros.memory.timelines import Timeline as Timeline
    from vividnet_ros.physics.identification.study import Study as Study
    from vividnet_ros.physics.model.property_report import Property as Property
    from vividnet_ros.query.language.requests import Add as Add
    from vividnet_ros.query.language.requests import Copy as Copy
    from vividnet_ros.query.language.requests import Remove as Remove
    from vividnet_ros.query.language.requests import Set as Set
    from vividnet_ros.ros.client.planner_client import Client as Client
    from vividnet_ros.scene.drawing.render import draw as draw
    from vividnet_ros.scene.drawing.render import mask as mask
    from vividnet_ros.scene.drawing.render import paint as paint
    from vividnet_ros.scene.model import Instance as Instance
    from vividnet_ros.scene.model import Observation as Observation
    from vividnet_ros.scene.model import Pose as Pose
    from vividnet_ros.scene.motion.actions import Drive as Drive
    from vividnet_ros.scene.motion.actions import Force as Force
    from vividnet_ros.scene.motion.actions import Impulse as Impulse
    from vividnet_ros.scene.motion.actions import Push as Push
    from vividnet_ros.scene.motion.trajectory import Trajectory as Trajectory
    from vividnet_ros.scene.near_miss import NearMiss as NearMiss
    from vividnet_ros.scene.photo import Photo as Photo
    from vividnet_ros.scene.solid import Solid as Solid
    from vividnet_ros.sim.tabletop import Tabletop as Tabletop
    from vividnet_ros.sim.tabletop import TabletopBody as TabletopBody
    from vividnet_ros.sim.tabletop import TabletopLaws as TabletopLaws
    from vividnet_ros.system.vividnet import VividNet as VividNet

# Run from a checkout, this folder hides the built package, and with it the generated `msg`, `srv` and `action`.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.2.0"

# The module that defines each public name. It is imported on first use, so that a program loads only what it needs.
_HOMES = {
    **dict.fromkeys(("Add", "Copy", "Remove", "Set"), "query.language.requests"),
    **dict.fromkeys(("Drive", "Force", "Impulse", "Push"), "scene.motion.actions"),
    **dict.fromkeys(("Patch", "Primitive", "Reading"), "capsules.primitive.plugins"),
    **dict.fromkeys(("draw", "mask", "paint"), "scene.drawing.render"),
    **dict.fromkeys(("Tabletop", "TabletopBody", "TabletopLaws"), "sim.tabletop"),
    "SignedDistanceShape": "capsules.primitive.sdf_shape",
    "Client": "ros.client.planner_client",
    "Crossing": "memory.crossings",
    "Entry": "learning.editing.catalogue",
    "Surprise": "memory.prediction_monitor",
    "Timeline": "memory.timelines",
    "Trajectory": "scene.motion.trajectory",
    "Instance": "scene.model",
    "Learnt": "learning.questions.question",
    "NearMiss": "scene.near_miss",
    "Observation": "scene.model",
    "Photo": "scene.photo",
    "Pose": "scene.model",
    "Property": "physics.model.property_report",
    "Question": "learning.questions.question",
    "Result": "memory.replay.result",
    "Solid": "scene.solid",
    "Status": "errors",
    "Study": "physics.identification.study",
    "Symbol": "learning.editing.catalogue",
    "VividNet": "system.vividnet",
    "VividNetError": "errors",
}
# `Client` needs ROS, so `import *` leaves it out.
__all__ = [name for name in _HOMES if name != "Client"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
