"""Chooses which block to take from a heap next. It uses only the public `Client`, or a `VividNet`."""

from typing import TYPE_CHECKING, NamedTuple

from vividnet_ros import Instance, Observation

if TYPE_CHECKING:
    from vividnet_ros import Client, VividNet

# The name that the operator gives the block that is wanted.
WANTED = "prize"
# A block may be taken if no other is more likely than this to move. With less, more blocks are cleared away first.
ACCEPTED_RISK = 0.15
# A higher block within this many metres may lean on a block where the camera cannot see it, and so has this much risk.
_NEAR, _UNSEEN_RISK = 0.015, 0.2


class Move(NamedTuple):
    """The block to take, and what would move if each block were taken, as `removals` gives it."""

    block: Instance
    removals: dict[int, dict[int, float]]


def next_move(robot: "Client | VividNet", scene: Observation) -> Move:
    """Returns the wanted block if that is safe to take, and else the safest of those that depend on it.

    If the wanted block is not in sight, it returns the safest of all.
    """
    removals, blocks = robot.removals(origin=scene), {item.track: item for item in scene.objects}
    risks = {
        track: dict.fromkeys(_may_lean_on(robot, scene, track), _UNSEEN_RISK) | removals[track] for track in blocks
    }
    named = [item for item in scene.objects if WANTED in (item.symbol, item.label)]
    in_the_way = [max(named, key=lambda item: item.p).track] if named else list(blocks)
    for track in in_the_way:
        in_the_way += [other for other, p in risks[track].items() if p > ACCEPTED_RISK and other not in in_the_way]

    def risk(track: int) -> float:
        return max((ACCEPTED_RISK, *risks[track].values()))

    # Of equally safe blocks, `min` takes the first, which is the nearest to the wanted one.
    return Move(blocks[min(in_the_way, key=risk)], removals)


def _may_lean_on(robot: "Client | VividNet", scene: Observation, track: int) -> list[int]:
    """Returns the blocks that are close to this one, higher than it, and not flat on the table."""
    test = f"top > #{track}.top AND top > min(size_x, min(size_y, size_z)) + 0.005 AND distance3(#{track}) < {_NEAR}"
    return [item.track for found in robot.replay("*", origin=scene, where=test).observations for item in found.objects]
