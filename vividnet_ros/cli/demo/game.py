"""Stands in for the demo's operator, who lays the table and names its objects, and collects the planner's shots."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from vividnet_ros.cli.demo import planner, planner_process
from vividnet_ros.cli.demo.simulated_camera import SimulatedCamera, filming
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.launching.supervisor import spawn
from vividnet_ros.sim import puck_table
from vividnet_ros.sim.tabletop import FPS, TabletopBody

# The name that the operator gives each object, by its index in the table's layout.
NAMES = {puck_table.STRIKER: planner.STRIKER, puck_table.PUCK: planner.PUCK, puck_table.TARGET: planner.TARGET}
# A third of a second, which is long enough for the tracks of removed objects to end.
_CLEARING_FRAMES = FPS // 3


class Game:
    """The simulated puck table, the nodes that watch it, and the planner's process."""

    def __init__(self, simulation: SimulatedCamera, table: puck_table.PuckTable) -> None:
        self.simulation, self.world, self.client = simulation, table, simulation.client
        self._laid_ns, self._command = 0, (0, 0j)
        self._planner: subprocess.Popen[bytes] | None = None
        self.client.on_vector("/strike", lambda stamp_ns, vector: setattr(self, "_command", (stamp_ns, vector)))

    def lay(self, things: list[TabletopBody]) -> None:
        """Clears the table and puts these things on it, filming after each step so that the tracker keeps up."""
        self.world.clear()
        self.simulation.film(_CLEARING_FRAMES)
        self.world.lay(things)
        self._laid_ns = self.simulation.stamp_ns
        self.simulation.film(_CLEARING_FRAMES)

    def tell_names(self) -> Iterator[tuple[str, str]]:
        """Teaches the names of the target, the striker and the puck. Yields each answer with the robot's reply."""
        truth, seen = self.world.table.truth(), self.simulation.catch_up().objects
        for index, name in NAMES.items():
            _, track = min((abs(item.centre - truth[index].centre), item.track) for item in seen)
            yield (said := f"this is the {name}"), self.client.tell(Answer(said, tracks=(track,))).message

    def wait_for_shot(self) -> complex:
        """Waits for the planner's shot at the current layout, and returns the striker's velocity in pixels a second.

        The first call starts the planner's process.
        """
        self._planner = process = self._planner or spawn(planner_process.__name__, [], self.simulation.log)
        self.simulation.wait(
            "the planner's shot", lambda: self._command[0] > self._laid_ns or process.poll() is not None
        )
        if process.poll() is not None:
            raise VividNetError(f"the planner ended with status {process.returncode}", Status.NODE_MISSING)
        return self._command[1]

    def end(self) -> None:
        """Kills the planner's process, if it was started."""
        if self._planner:
            self._planner.kill()
            self._planner.wait()


@contextmanager
def running_game(seed: int) -> Iterator[Game]:
    """Starts the nodes on a simulated puck table, and yields the game once they see it.

    Physics learns only when asked, so that the demo's steps always come in the same order.
    """
    with filming(table := puck_table.PuckTable(seed), learn_period=0.0) as simulation:
        simulation.wait("the nodes to start", lambda: not simulation.client.missing_nodes(), filming=False)
        simulation.wait("a first observation", lambda: simulation.latest.objects)
        game = Game(simulation, table)
        try:
            yield game
        finally:
            game.end()
