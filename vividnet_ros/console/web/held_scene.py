"""Renames the objects of a frozen or remembered scene after the knowledge has changed."""

import math
from collections.abc import Iterator
from dataclasses import replace

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.query.execution.reparsing import regrouped, reread
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.scene.model import Instance, Observation, Sighting, new_number

# The seconds to wait for a live frame that was read with the new knowledge. A camera sends several in that time.
_LIVE_FRAME_WAIT_S = 1.0


def with_current_names(client: OperatorClient, held: Observation) -> Observation:
    """Returns an earlier scene as the knowledge of the running nodes reads it."""
    network = client.network()
    if held.knowledge_revision == (revision := network.knowledge.revision):
        return held

    def live() -> Observation:
        return client.recent_observations.newest().get(held.source, held)

    wait_until(lambda: live().knowledge_revision >= revision, _LIVE_FRAME_WAIT_S)
    return _renamed(network, held, live())


def _renamed(network: CapsuleNetwork, held: Observation, live: Observation) -> Observation:
    """Returns the held scene as the network reads it. An object takes its track from `live`, if it is there."""
    standing = {lesson.id for lesson in network.knowledge.lessons}

    def still_known(item: Instance) -> Iterator[Instance]:
        """Yields the item, or else its visible parts if the lesson that named it no longer stands."""
        if not item.parts or (item.symbol_id in network.by_id and item.route in standing):
            yield item
        else:
            yield from (
                inner for part in item.parts if part.sighting is not Sighting.FILLED for inner in still_known(part)
            )

    scene = network.knowledge.vocabulary.current(held)
    scene = replace(scene, objects=tuple(item for root in scene.objects for item in still_known(root)))
    tracks = {_identity(item): item.track for item in live.walk()}

    def with_live_track(item: Instance) -> Instance:
        parts = tuple(map(with_live_track, item.parts))
        return replace(item, parts=parts, track=tracks.get(_identity(item), item.track))

    scene = regrouped(network, reread(network, scene), new_number, max_slip=math.inf)
    return replace(scene, objects=tuple(map(with_live_track, scene.objects)))


def _identity(item: Instance) -> tuple[int, frozenset[int]]:
    return item.symbol_id, frozenset(leaf.track for leaf in item.leaves())
