"""The UNTIL test, which ends a prediction early."""

from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Evaluator, references
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Expression, Field, nodes
from vividnet_ros.physics.prediction.simulator import StopTest
from vividnet_ros.physics.prediction.trajectory_columns import TrajectoryColumns
from vividnet_ros.query.execution.reparsing import reread
from vividnet_ros.scene.columns import ObservationColumns
from vividnet_ros.scene.model import Observation, has_solids
from vividnet_ros.scene.motion.trajectory import STATE, Trajectory, at_state
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.vocabulary import Vocabulary


def check_until(test: Expression | None, vocabulary: Vocabulary) -> None:
    """Raises an error for any mistake in the test that does not depend on the scene."""
    if test:
        (evaluator := Evaluator(vocabulary)).holds(test.tree, Rows.none(of_instances=False))
        evaluator.check_choices()


def until(test: Expression, start: Observation, network: CapsuleNetwork) -> StopTest:
    """Returns a function that evaluates the test at predicted steps. The objects that it names must be in `start`."""
    vocabulary = network.knowledge.vocabulary
    check_until(test, vocabulary)
    named = {names.require(start, reference, vocabulary).track for reference in references(test.tree)}
    # A verb changes as the parts move, and only the capsule network can read it.
    tracks_to_reread = {
        names.require(start, node.owner, vocabulary).track
        for node in nodes(test.tree)
        if isinstance(node, Field) and node.name not in names.INSTANCE_NAMES
    }
    evaluator = Evaluator(vocabulary, start.stamp_ns)

    def read(scene: Observation) -> Observation:
        return reread(network, scene, tracks_to_reread) if tracks_to_reread else scene

    def holds_in_space(steps: Trajectory) -> Array:
        """Builds each step, since a solid's footprint changes as it tips, but with only the objects that are named."""
        assert steps.solids is not None
        kept = [index for index, root in enumerate(start.objects) if any(i.track in named for i in root.walk())]
        scene = replace(steps.start, objects=tuple(steps.start.objects[index] for index in kept))
        steps = replace(steps, start=scene, states=steps.states[:, :, kept], solids=steps.solids[:, :, kept])
        table = ObservationColumns(list(map(read, steps.observations())))
        return evaluator.holds(test.tree, Rows(table, np.arange(len(table))))

    if has_solids(start):
        return holds_in_space
    states = np.array([[getattr(item, name) for name in STATE] for item in start.objects])
    first = ObservationColumns([read(at_state(start, start.stamp_ns, states))])

    def holds(steps: Trajectory) -> Array:
        if not steps.parts:
            return evaluator.holds(test.tree, Rows(TrajectoryColumns(steps, first), np.arange(len(steps.stamps_ns))))
        # Parts on joints change their object's size and verbs, so each step is built, until one passes.
        held = np.zeros(len(steps.stamps_ns), bool)
        for index, stamp_ns in enumerate(steps.stamps_ns.tolist()):
            scene = read(at_state(start, stamp_ns, steps.states[0, index], steps.parts))
            held[index] = evaluator.holds(test.tree, Rows.of(scene))[0]
            if held[index]:
                break
        return held

    return holds
