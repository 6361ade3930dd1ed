"""A robot's imagination: scene graphs, episodic memory, intuitive physics and queries.

`Client` and the names in `__all__` are the library's public surface. Everything in the submodules may change.
"""

import pkgutil
from importlib import import_module
from typing import Any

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
