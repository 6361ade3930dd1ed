"""A py_trees behaviour tree on the running nodes' actions. It waits for a part to settle, and then to go."""

import py_trees
import rclpy
from builtin_interfaces.msg import Duration
from py_trees.common import Status
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from vividnet_ros.action import LearnPhysics, WaitUntil


class Action(py_trees.behaviour.Behaviour):
    """Sends a goal when the tree reaches it, and cancels the goal if the tree moves on. `result` is the last one."""

    def __init__(self, name, client, goal):
        super().__init__(name)
        self.client, self.goal, self.result = client, goal, None

    def initialise(self):
        self.sent = self.ended = None

    def update(self):
        if not self.sent and self.client.server_is_ready():
            self.sent = self.client.send_goal_async(self.goal, self.on_feedback)
        if self.sent and self.sent.done() and not self.ended:
            self.ended = self.sent.result().get_result_async()
        if not (self.ended and self.ended.done()):
            return Status.RUNNING
        self.result = self.ended.result().result
        self.feedback_message = self.result.message
        return Status.SUCCESS if self.result.success else Status.FAILURE

    def terminate(self, new_status):
        if new_status is Status.INVALID and self.status is Status.RUNNING and self.sent:
            self.sent.add_done_callback(lambda sent: sent.result().cancel_goal_async())

    def on_feedback(self, message):
        self.feedback_message = getattr(message.feedback, "stage", None) or message.feedback.message


def tree_for(node, symbol, still_speed, namespace):
    """Returns the tree. A part is still while it is slower than `still_speed`, in the scene's unit a second."""
    wait = ActionClient(node, WaitUntil, f"{namespace}/wait_until")
    learn = ActionClient(node, LearnPhysics, f"{namespace}/learn_physics")
    settled = WaitUntil.Goal(symbols=[symbol], test=f"speed < {still_speed}", duration=Duration(sec=1))
    steps = [
        Action(f"a {symbol} settles", wait, settled),
        # A robot would pick it up here. The first step's result has its track, and the scene with its pose.
        Action("it is taken away", wait, WaitUntil.Goal(symbols=[symbol], negate=True)),
        # py_trees' timeout cancels the goal, which leaves the physics as it was.
        py_trees.decorators.Timeout("within a minute", Action("learn how it moved", learn, LearnPhysics.Goal()), 60.0),
    ]
    return py_trees.composites.Sequence("pick", memory=True, children=steps)


def run(node, tree, show=print):
    """Ticks the tree until it has ended, shows it whenever it changes, and returns whether it succeeded."""
    executor, shown = SingleThreadedExecutor(context=node.context), ""
    while tree.status not in (Status.SUCCESS, Status.FAILURE):
        rclpy.spin_once(node, executor=executor, timeout_sec=0.1)
        tree.tick_once()
        if (text := py_trees.display.unicode_tree(tree, show_status=True)) != shown:
            show(shown := text)
    return tree.status is Status.SUCCESS
