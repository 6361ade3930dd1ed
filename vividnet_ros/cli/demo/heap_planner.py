"""Chooses which block to take from a heap next. It uses only the public `Client`, or a `VividNet`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from vividnet_ros import Instance, Observation

if TYPE_CHECKING:
    from vividnet_ros import Client, VividNet

# The name that the operator gives the block that is wanted.
WANTED = "prize"
# A block may be taken if no other is more likely than this to move. With less, more blocks are cleared away first.
ACCEPTED_RISK = 0.15
# How far ahead each removal is imagined, in seconds. What is going to fall has begun to by then.
_IMAGINED_S = 0.6
# A camera misses contacts that are hidden, so a close neighbour adds risk. A higher one may lean on a block within this
# many metres plus the uncertainty of the block's size. One of uncertain size may lean on what it touches, unless it is
# this much lower.
_NEAR, _TOUCHING, _UNCERTAIN, _LOWER = 0.015, 0.006, 0.01, 0.02
_RISK_IF_HIGHER, _RISK_IF_UNCERTAIN = 0.3, 0.16


class Move(NamedTuple):
    """The block to take, and what would move if each block were taken, as `removals` gives it."""

    block: Instance
    removals: dict[int, dict[int, float]]


def next_move(robot: "Client | VividNet", scene: Observation) -> Move:
    """Returns the wanted block if that is safe to take, and else the safest of those that depend on it.

    If the wanted block is not in sight, it returns the safest of all.
    """
    removals, blocks = robot.removals(_IMAGINED_S, origin=scene), {item.track: item for item in scene.objects}
    risks = {track: _unseen_risks(robot, scene, track) for track in blocks}
    for track, moving in risks.items():
        moving |= {other: p + moving.get(other, 0.0) for other, p in removals[track].items()}
    named = [item for item in scene.objects if WANTED in (item.symbol, item.label)]
    in_the_way = [max(named, key=lambda item: item.p).track] if named else list(blocks)
    for track in in_the_way:
        in_the_way += [other for other, p in risks[track].items() if p > ACCEPTED_RISK and other not in in_the_way]

    def risk(track: int) -> float:
        return sum(p for p in risks[track].values() if p > ACCEPTED_RISK)

    # Of equally safe blocks, `min` takes the first, which is the nearest to the wanted one.
    return Move(blocks[min(in_the_way, key=risk)], removals)


def _unseen_risks(robot: "Client | VividNet", scene: Observation, track: int) -> dict[int, float]:
    """Returns the risk for each block that may lean on this one where the camera cannot see it."""
    sigmas = {item.track: max(item.solid.size_sigma) if item.solid else 0.0 for item in scene.objects}
    is_raised, risks = "top > min(size_x, min(size_y, size_z)) + 0.005", {}
    maps = {"gap": f"distance3(#{track})", "higher": f"top - #{track}.top"}
    rows: list[dict[str, Any]] = robot.replay("*", origin=scene, where=f"{is_raised} AND gap < 1", maps=maps).rows
    for row in rows:
        if row["higher"] > 0 and row["gap"] < _NEAR + sigmas[track]:
            risks[row["track"]] = _RISK_IF_HIGHER
        elif row["higher"] > -_LOWER and row["gap"] < _TOUCHING and sigmas[row["track"]] > _UNCERTAIN:
            risks[row["track"]] = _RISK_IF_UNCERTAIN
    return risks
