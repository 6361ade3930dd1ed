"""The actions that a query states, with the tracks and numbers that its starting scene gives them."""

from collections.abc import Collection, Sequence

from vividnet_ros.expressions import names
from vividnet_ros.query.language.requests import StatedAction
from vividnet_ros.query.language.values import SCENE, number
from vividnet_ros.scene.model import Observation, Pose
from vividnet_ros.scene.motion.actions import Action, ActionKind, Actions, Drive, Force, Impulse


def actions_of(pushes: Sequence[StatedAction], start: Observation, taught: Collection[str]) -> Actions:
    gravity, actions = 0j, list[Action]()
    headings: dict[int, float] = {}
    for push in pushes:
        if push.act is None:
            gravity += complex(*(number(own or 0.0, start, None, taught) for own in push.values))
            continue
        for item in start.objects if push.target == SCENE else [names.require(start, push.target)]:
            # A waypoint with no angle keeps the one before.
            usual = headings.get(item.track, item.angle) if push.act is ActionKind.WAYPOINT else 0.0
            x, y, turning = (
                number(own or unstated, start, item, taught)
                for own, unstated in zip(push.values, (0.0, 0.0, usual), strict=True)
            )
            if push.act is ActionKind.WAYPOINT:
                headings[item.track] = turning
                actions.append(Drive(item.track, ((push.time, Pose(x, y, turning)),)))
            elif push.act is ActionKind.IMPULSE:
                actions.append(Impulse(item.track, x, y, turning, push.time))
            else:
                actions.append(Force(item.track, x, y, turning))
    return Actions(gravity=gravity).including(actions)
