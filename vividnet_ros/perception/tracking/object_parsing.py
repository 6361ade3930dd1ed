"""The last steps of a frame in the objects profile: it parses the tracked primitives, and adds the fixtures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.tracking.composite_tracking import CompositeTracker
from vividnet_ros.perception.tracking.fixture_tracking import FixtureTracker
from vividnet_ros.perception.tracking.symbol_persistence import SymbolPersistence
from vividnet_ros.scene.fixtures import lies_on
from vividnet_ros.scene.model import Ending, Instance, Observation
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.spatial.viewpoint import Viewpoint


class ObjectParser:
    """Completes one episode's observations, whose primitives are in the scene's own unit."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._symbols, self._composites, self._fixtures = (
            SymbolPersistence(),
            CompositeTracker(numbers),
            FixtureTracker(numbers),
        )
        self._sequence, self._belt_speed = 0, 0.0

    def completed(
        self,
        seen: Observation,
        leaves: Sequence[Instance],
        ended: Sequence[tuple[int, Ending]],
        network: CapsuleNetwork,
        rig: Rig,
    ) -> Observation:
        """Returns the observation with its objects, and with the tracks that end in it."""
        leaves = [leaf for leaf in leaves if not _is_driven_body(leaf, rig.driven)]
        parsed = (
            network.parse(leaves, viewpoint=Viewpoint(seen.camera, seen.lens))
            if seen.lens
            else network.parse(leaves, seen.view)
        )
        roots, ended_composites = self._composites.update(self._symbols.update(parsed, network), seen.stamp_ns, ended)
        fixtures, ended_fixtures = self._fixtures.update(rig, self._speed_of_belt(rig, leaves), seen.stamp_ns)
        carried_on = {item.track for root in roots for item in root.walk()}
        endings = tuple(end for end in (*ended, *ended_composites, *ended_fixtures) if end[0] not in carried_on)
        self._sequence += 1
        revision = network.knowledge.revision
        return replace(
            seen, objects=(*roots, *fixtures), ended=endings, sequence=self._sequence - 1, knowledge_revision=revision
        )

    def _speed_of_belt(self, rig: Rig, leaves: list[Instance]) -> float:
        """Returns the belt's stated speed, or else that of the objects last seen on it."""
        if rig.belt and rig.belt_speed is None:
            along = np.exp(-1j * rig.belt.angle)
            carried = [
                leaf for leaf in leaves if leaf.visible and leaf.velocity_sigma and lies_on(rig.belt, leaf.centre)
            ]
            self._belt_speed = float(median([(leaf.velocity * along).real for leaf in carried] or [self._belt_speed]))
        return self._belt_speed if rig.belt_speed is None else rig.belt_speed


def _is_driven_body(leaf: Instance, driven: Instance | None) -> bool:
    return bool(
        driven and driven.attributes.get("solid", 1) and geometry.outer_distance(driven, np.array([leaf.centre]))[0] < 0
    )
