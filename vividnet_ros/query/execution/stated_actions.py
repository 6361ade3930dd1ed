"""Turns the actions written in a PREDICT query into actions on the tracks of its starting scene."""

from collections.abc import Sequence

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.query.language.requests import StatedAction
from vividnet_ros.query.language.values import SCENE, number
from vividnet_ros.scene.model import Instance, Observation, Pose
from vividnet_ros.scene.motion.actions import Action, ActionKind, Actions, Drive, Force, Impulse, Push
from vividnet_ros.scene.vocabulary import Vocabulary


def actions_of(stated_actions: Sequence[StatedAction], start: Observation, vocabulary: Vocabulary) -> Actions:
    """Resolves each action's target and evaluates its values in the scene `start`. It skips REMOVE EACH."""
    gravity, actions = 0j, list[Action]()
    headings: dict[int, float] = {}

    def height_of(stated: StatedAction, item: Instance | None) -> float | None:
        if stated.height is None:
            return None
        height = number(stated.height, start, item, vocabulary)
        if height < 0 or (height == 0 and stated.kind is ActionKind.WAYPOINT):
            raise VividNetError(f"HEIGHT is {height:g}, but must lie above the surface")
        return height

    for stated in (stated for stated in stated_actions if stated.kind is not ActionKind.REMOVAL):
        if stated.kind in (None, ActionKind.PUSH):
            x, y, *rest = (number(value or 0.0, start, None, vocabulary) for value in stated.values)
            if rest:
                actions.append(Push((x, y), (rest[0], rest[1]), rest[2], rest[3], stated.time, height_of(stated, None)))
            else:
                gravity += complex(x, y)
            continue
        for item in start.objects if stated.target == SCENE else [names.require(start, stated.target, vocabulary)]:
            # A waypoint with no angle keeps the previous waypoint's angle, or else the object's.
            default_angular = headings.get(item.track, item.angle) if stated.kind is ActionKind.WAYPOINT else 0.0
            x, y, angular, z = (
                number(value or default, start, item, vocabulary)
                for value, default in zip(stated.values, (0.0, 0.0, default_angular, 0.0), strict=True)
            )
            height = height_of(stated, item)
            if stated.kind is ActionKind.WAYPOINT:
                headings[item.track] = angular
                actions.append(Drive(item.track, ((stated.time, Pose(x, y, angular, height or 0.0)),)))
            elif stated.kind is ActionKind.IMPULSE:
                actions.append(Impulse(item.track, x, y, angular, stated.time, z, height))
            else:
                actions.append(Force(item.track, x, y, angular, z, height))
    return Actions(gravity=gravity).including(actions)
