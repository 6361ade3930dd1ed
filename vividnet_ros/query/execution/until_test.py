"""The UNTIL test, which ends a prediction early."""

from collections.abc import Callable

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Evaluator, references
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Expression, Field, nodes
from vividnet_ros.query.execution.reparsing import reread
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.vocabulary import Vocabulary


def check_until(test: Expression | None, vocabulary: Vocabulary) -> None:
    """Raises an error for any mistake in the test that does not depend on the scene."""
    if test:
        (evaluator := Evaluator(vocabulary)).holds(test.tree, Rows.none(of_instances=False))
        evaluator.check_choices()


def until(test: Expression, start: Observation, network: CapsuleNetwork) -> Callable[[Observation], bool]:
    """Returns a function that evaluates the test on a predicted scene. The objects that it names must be in `start`."""
    vocabulary = network.knowledge.vocabulary
    check_until(test, vocabulary)
    for reference in references(test.tree):
        names.require(start, reference, vocabulary)
    # A verb changes as the parts move, and only the capsule network can read it.
    tracks_to_reread = {
        names.require(start, node.owner, vocabulary).track
        for node in nodes(test.tree)
        if isinstance(node, Field) and node.name not in names.INSTANCE_NAMES
    }
    evaluator = Evaluator(vocabulary, start.stamp_ns)
    return lambda scene: bool(
        evaluator.holds(test.tree, Rows.of(reread(network, scene, tracks_to_reread) if tracks_to_reread else scene))[0]
    )
