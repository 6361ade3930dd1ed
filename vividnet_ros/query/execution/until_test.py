"""The test that ends a prediction."""

from collections.abc import Callable, Collection

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Evaluator, references
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Expression, Field, nodes
from vividnet_ros.query.execution.reparsing import reread
from vividnet_ros.scene.model import Observation


def check_until(test: Expression | None, taught: Collection[str]) -> None:
    """Refuses what would be a mistake in any scene."""
    if test:
        Evaluator(taught).holds(test.tree, Rows.none(of_instances=False))


def until(test: Expression, start: Observation, network: CapsuleNetwork) -> Callable[[Observation], bool]:
    taught = network.knowledge.renames.attributes
    check_until(test, taught)
    for reference in references(test.tree):
        names.require(start, reference)
    # A verb changes as the parts move, and only the capsule network can read it.
    read = {
        names.require(start, own.owner).track
        for own in nodes(test.tree)
        if isinstance(own, Field) and own.name in taught
    }
    evaluator = Evaluator(taught, start.stamp_ns)
    return lambda scene: bool(evaluator.holds(test.tree, Rows.of(reread(network, scene, read) if read else scene))[0])
