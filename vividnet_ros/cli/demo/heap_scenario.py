"""The steps of the demo with solids: the robot sees a heap, is told one name, and takes that block out."""

from pathlib import Path

import click
import numpy as np

from vividnet_ros.cli import output
from vividnet_ros.cli.demo.animation import Animation
from vividnet_ros.cli.demo.heap_planner import ACCEPTED_RISK, WANTED, next_move
from vividnet_ros.cli.demo.scenario import say
from vividnet_ros.cli.demo.simulated_camera import CAMERA_TOPIC, SimulatedCamera, filming
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.query.language.requests import Remove
from vividnet_ros.ros.client.cli_node import DepthPublisher
from vividnet_ros.scene.drawing.render import draw
from vividnet_ros.scene.handles import handle_of
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim.heap import LENS, Heap
from vividnet_ros.sim.tabletop import FPS

# Fixes the heap, so that every run shows the same one.
_SEED = 0
# The robot looks for this many frames after each move, in which whatever was brought down has fallen.
_LOOK_FRAMES = FPS
# An imagined fall is shown for this many seconds, in steps of this many, at a third of its speed.
_IMAGINED_S, _IMAGINED_STEP_S = 0.6, 1 / 30
# The part of the picture that the animation shows.
_SHOWN = np.s_[110:390, 90:550]


class _FilmedHeap:
    """The heap as a `SimulatedWorld`. `depth` belongs to the last picture."""

    def __init__(self, heap: Heap) -> None:
        self.heap, self.depth = heap, np.zeros(0)

    def step(self) -> None:
        self.heap.table.step(1 / FPS)

    def picture(self) -> Array:
        picture, millimetres, _ = self.heap.render()
        self.depth = millimetres / 1000
        return picture


def _centre(item: Instance) -> tuple[float, float, float]:
    assert item.solid
    return item.solid.position


def _look(camera: SimulatedCamera) -> Observation:
    """Films the heap, and returns the last frame as memory has it."""
    camera.film(_LOOK_FRAMES)
    stamp_ns = camera.catch_up().stamp_ns
    camera.wait("memory", lambda: camera.client.replay().observations[0].stamp_ns >= stamp_ns, filming=False)
    return camera.client.replay().observations[0]


def _show_fall(camera: SimulatedCamera, scene: Observation, track: int, animation: Animation) -> None:
    without = camera.client.fabricate(Remove(track), origin=scene)
    fall = camera.client.predict(_IMAGINED_S, origin=without, step=_IMAGINED_STEP_S)
    for picture in draw([fall.start, *fall.observations()]):
        animation.add(picture[_SHOWN], f"It imagines taking the {WANTED} first", 3 * _IMAGINED_STEP_S)


def _take_out(camera: SimulatedCamera, world: _FilmedHeap, animation: Animation) -> tuple[bool, int]:
    """Takes blocks until the wanted one is out or another has fallen. Returns whether none fell, and the moves."""
    heap, moves, scene = world.heap, 0, _look(camera)
    while heap.wanted in heap.table.solids() and not heap.brought_down():
        block, removals = next_move(camera.client, scene)
        for wanted in [item for item in scene.objects if item.symbol == WANTED and item is not block][:1]:
            falls = [
                f"{handle_of(track)} ({p:.0%})" for track, p in removals[wanted.track].items() if p > ACCEPTED_RISK
            ]
            click.echo(f"  Taking the {WANTED} would bring down {', '.join(falls)}.")
            if not moves:
                _show_fall(camera, scene, wanted.track, animation)
        name, moves = f"the {WANTED}" if block.symbol == WANTED else block.handle, moves + 1
        click.echo(f"  It takes {name}, at a risk of {max(removals[block.track].values(), default=0):.0%}.")
        heap.take(heap.block_at(_centre(block)))
        scene = _look(camera)
        animation.add(
            world.picture()[_SHOWN],
            f"Move {moves}: it takes {name if block.symbol == WANTED else 'a block in the way'}",
            1.5,
        )
    return not heap.brought_down(), moves


def run_heap_scenario(gif: Path) -> None:
    """Runs the demo, and saves its animation to `gif`."""
    world, animation = _FilmedHeap(heap := Heap(_SEED)), Animation()
    with filming(world, depth="/demo/depth", profile="objects", models="none", learn_period=0.0) as camera:
        publish = DepthPublisher(camera.client.node, CAMERA_TOPIC)
        camera.before_publishing.append(lambda stamp_ns: publish(world.depth, Lens(*LENS), stamp_ns))
        camera.wait("the nodes to start", lambda: not camera.client.missing_nodes(), filming=False)
        camera.wait("a first observation", lambda: camera.latest.objects)
        say("See.", "A depth camera looks at a heap that Bullet simulates. Perception reads each block as a solid.")
        click.echo(output.tree("scene", scene := _look(camera)))
        animation.add(world.picture()[_SHOWN], "A heap of blocks", 1.5)
        say("Name.", "The operator points at one block.")
        truth = np.array(heap.table.solids()[heap.wanted].position)
        block = min(scene.objects, key=lambda item: float(np.linalg.norm(truth - _centre(item))))
        said = f"this is the {WANTED}"
        click.echo(f'  "{said}"  {camera.client.teach_scene(scene, said, [block.track]).message}')
        say("Imagine and take.", "Before each move, MuJoCo imagines taking away each block in turn.")
        succeeded, moves = _take_out(camera, world, animation)
    animation.save(gif)
    outcome = f"The {WANTED} is out, and nothing fell" if succeeded else "A block came down"
    say("Done.", f"{outcome}, after {moves} move{'s' * (moves != 1)}. {gif} shows it.")
