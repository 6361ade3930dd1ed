"""Finds the arrangements of solids that lack a part, or have one in the wrong place."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.semantic.inspection.faults import Faults, fault_at
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.semantic.route import MIN_ACTIVATION
from vividnet_ros.capsules.semantic.solids.occlusion import Occlusion
from vividnet_ros.capsules.semantic.solids.route import SolidActivation
from vividnet_ros.capsules.semantic.solids.table import SolidTable, to_metres
from vividnet_ros.expressions.names import name_of
from vividnet_ros.scene.model import Instance, Observation, Sighting
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# A loose solid may be a misplaced part within this many of the object's sizes from its centre.
_MISPLACED_REACH = 1.5


def incomplete_solids(network: CapsuleNetwork, scene: Observation) -> list[tuple[str, list[Instance], complex, Faults]]:
    """Returns the symbol, the objects, the centre and the faults of each near miss among a scene's solids."""
    listed = [
        (item, root)
        for root in scene.objects
        for item in (root.parts if any(part.sighting is Sighting.FILLED for part in root.parts) else [root])
        if item.solid and item.sighting is Sighting.MEASURED
    ]
    if len(listed) < 2 or not (network.solid_levels and scene.lens):
        return []
    items = [item for item, _ in listed]
    table = SolidTable.of(items, transform := to_metres(items))
    occlusion = Occlusion(items, transform, np.array(scene.view), Viewpoint(scene.camera, scene.lens))
    poses = defaultdict[object, list[SolidActivation]](list)
    for activation in (found for router in network.solid_levels for found in router.activations(table, tipped=False)):
        if activation.p >= MIN_ACTIVATION and len(activation.used) > 1 and not activation.is_whole:
            poses[activation.route.lesson.symbol, activation.used].append(activation)

    def faults_of(activation: SolidActivation) -> tuple[Faults, Instance]:
        whole, faults, taken = activation.route.instance(activation, table, transform), Faults(), set(activation.used)
        for slot, part in enumerate(whole.parts):
            if activation.rows[slot] < 0 and not occlusion.hides(activation, slot):
                alike = (row for row in np.flatnonzero(activation.candidates[slot]).tolist() if row not in taken)
                near = [row for row in alike if abs(items[row].centre - whole.centre) < _MISPLACED_REACH * whole.size]
                fault = fault_at(items[near[0]], expected=part.centre) if near else fault_at(part)
                faults.append(("misplaced" if near else "missing", replace(fault, symbol=name_of(part))))
                taken.update(near[:1])
        return faults, whole

    found, claimed = [], set[int]()
    for alike in sorted(poses.values(), key=lambda each: -each[0].p * len(each[0].used)):
        used = alike[0].used
        if claimed.isdisjoint(used) and all(faults for faults, _ in map(faults_of, alike)):
            faults, whole = faults_of(alike[0])
            found.append((whole.symbol, [listed[row][1] for row in used], whole.centre, faults))
        claimed |= used
    return found
