"""The showcase's other players: the operator, whoever lays the table, and the arm that obeys the planner."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from vividnet_ros.cli.demo import planner, planner_process
from vividnet_ros.cli.demo.simulated_camera import SimulatedCamera, filming
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.launching.supervisor import spawn
from vividnet_ros.sim import puck_table
from vividnet_ros.sim.tabletop import FPS, Thing

NAMES = {puck_table.STRIKER: planner.STRIKER, puck_table.PUCK: planner.PUCK, puck_table.TARGET: planner.TARGET}
# Long enough for the tracks of what was taken away to end.
_CLEARING_FRAMES = FPS // 3


class Game:
    def __init__(self, simulation: SimulatedCamera, table: puck_table.PuckTable) -> None:
        self.simulation, self.rink, self.link = simulation, table, simulation.link
        self._laid_ns, self._command = 0, (0, 0j)
        self._planner: subprocess.Popen[bytes] | None = None
        self.link.on_vector("/strike", lambda stamp_ns, vector: setattr(self, "_command", (stamp_ns, vector)))

    def lay(self, things: list[Thing]) -> None:
        self.rink.clear()
        self.simulation.film(_CLEARING_FRAMES)
        self.rink.lay(things)
        self._laid_ns = self.simulation.stamp_ns
        self.simulation.film(_CLEARING_FRAMES)

    def tell_names(self) -> Iterator[tuple[str, str]]:
        """Points at each of the three, and yields what was said and the reply."""
        truth, seen = self.rink.table.truth(), self.simulation.catch_up().objects
        for index, name in NAMES.items():
            _, track = min((abs(item.centre - truth[index].centre), item.track) for item in seen)
            yield (said := f"this is the {name}"), self.link.answer(Answer(said, tracks=(track,))).message

    def command(self) -> complex:
        """The planner's shot for the table as it was last laid."""
        self._planner = player = self._planner or spawn(planner_process.__name__, [], self.simulation.log)
        self.simulation.wait(
            "the planner's shot", lambda: self._command[0] > self._laid_ns or player.poll() is not None
        )
        if player.poll() is not None:
            raise VividNetError(f"the planner ended with status {player.returncode}", Status.NODE_MISSING)
        return self._command[1]

    def end(self) -> None:
        if self._planner:
            self._planner.kill()
            self._planner.wait()


@contextmanager
def match(seed: int) -> Iterator[Game]:
    """Once the nodes see the table. Physics learns only when asked, so that the story has one order."""
    with filming(table := puck_table.PuckTable(seed), learn_period=0.0) as simulation:
        simulation.wait("the nodes to start", lambda: not simulation.link.missing_nodes(), filming=False)
        simulation.wait("a first observation", lambda: simulation.latest.objects)
        playing = Game(simulation, table)
        try:
            yield playing
        finally:
            playing.end()
