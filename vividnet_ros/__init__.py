"""A robot's imagination: scene graphs, episodic memory, intuitive physics and queries.

`Client` and the names in `__all__` are the library's public surface. Everything in the submodules may change.
"""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

# For editors and type checkers, which cannot follow `__getattr__`.
if TYPE_CHECKING:
    msg: Any
    srv: Any
    from vividnet_ros.capsules.plugins import Patch as Patch
    from vividnet_ros.capsules.plugins import Primitive as Primitive
    from vividnet_ros.capsules.plugins import Reading as Reading
    from vividnet_ros.capsules.signed import SignedDistanceShape as SignedDistanceShape
    from vividnet_ros.errors import Status as Status
    from vividnet_ros.errors import VividNetError as VividNetError
    from vividnet_ros.learning.catalogue import Entry as Entry
    from vividnet_ros.learning.catalogue import Symbol as Symbol
    from vividnet_ros.learning.questions import Learnt as Learnt
    from vividnet_ros.memory.referee import Surprise as Surprise
    from vividnet_ros.memory.result import Result as Result
    from vividnet_ros.memory.timelines import Timeline as Timeline
    from vividnet_ros.physics.report import Property as Property
    from vividnet_ros.physics.study import Study as Study
    from vividnet_ros.query.requests import Add as Add
    from vividnet_ros.query.requests import Copy as Copy
    from vividnet_ros.query.requests import Remove as Remove
    from vividnet_ros.query.requests import Set as Set
    from vividnet_ros.ros.client import Client as Client
    from vividnet_ros.scene.actions import Drive as Drive
    from vividnet_ros.scene.actions import Force as Force
    from vividnet_ros.scene.actions import Impulse as Impulse
    from vividnet_ros.scene.model import Instance as Instance
    from vividnet_ros.scene.model import Observation as Observation
    from vividnet_ros.scene.model import Pose as Pose
    from vividnet_ros.scene.render import draw as draw
    from vividnet_ros.scene.render import mask as mask
    from vividnet_ros.scene.trajectory import Trajectory as Trajectory
    from vividnet_ros.system.vividnet import VividNet as VividNet

# Run from a checkout, this folder hides the built package, and with it the generated `msg` and `srv`.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.1.0"

# Each is imported on first use, so that a node or command pays only for what it needs.
_HOMES = {
    **dict.fromkeys(("Add", "Copy", "Remove", "Set"), "query.requests"),
    **dict.fromkeys(("Drive", "Force", "Impulse"), "scene.actions"),
    **dict.fromkeys(("Patch", "Primitive", "Reading"), "capsules.plugins"),
    "SignedDistanceShape": "capsules.signed",
    "Client": "ros.client",
    "Entry": "learning.catalogue",
    "Surprise": "memory.referee",
    "Timeline": "memory.timelines",
    "Trajectory": "scene.trajectory",
    "Instance": "scene.model",
    "Learnt": "learning.questions",
    "Observation": "scene.model",
    "Pose": "scene.model",
    "Property": "physics.report",
    "Result": "memory.result",
    "Status": "errors",
    "Study": "physics.study",
    "Symbol": "learning.catalogue",
    "VividNet": "system.vividnet",
    "VividNetError": "errors",
    "draw": "scene.render",
    "mask": "scene.render",
}
# `Client` needs ROS, so `import *` leaves it out.
__all__ = [name for name in _HOMES if name != "Client"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
