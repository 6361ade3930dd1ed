"""A heap of blocks in front of a depth camera, from which one must be taken without bringing another down."""

import colorsys
import math
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.model import Instance, Pinhole, Pose
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, Solid, Vector
from vividnet_ros.scene.spatial.contact import landing_height
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.rotations import from_angles
from vividnet_ros.scene.spatial.shapes import signed_distance
from vividnet_ros.sim.bullet_table import BulletTable
from vividnet_ros.sim.depth_camera import DepthCamera

# The camera is 0.5 m above the origin, and looks 42° down at the heap, whose middle is at this y.
LENS, CAMERA, _HEAP_Y = Pinhole(640, 480, 640.0, 640.0, 319.5, 239.5), Pose(z=0.5, roll=-math.radians(132)), 0.5
# The blocks in a heap, and the least and the greatest of each one's sides, in metres.
_BLOCKS, _SIDES = 8, ((0.06, 0.035, 0.02), (0.15, 0.06, 0.045))
# Blocks are dropped up to this far from the middle along x and y, and from this far above what lies there.
_SCATTER, _DROP = (0.11, 0.06), 0.003
# A block is brought down if it moves by more than this many metres in this many seconds.
BROUGHT_DOWN, _WAIT_S = 0.01, 1.0
# The wanted block shows at least this many pixels, so that an operator can point at it.
_MIN_PIXELS = 1500


class Block(NamedTuple):
    """A block in its first pose. `friction` is its coefficient against the table."""

    solid: Solid
    density: float
    friction: float
    paint: Vector


class Heap:
    """One seeded heap. `wanted` is a block in plain view that cannot be taken first.

    The blocks differ in density and friction, and nobody is told those.
    """

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.camera = DepthCamera(CAMERA, LENS, rng=np.random.default_rng(seed), shadow=0.25)
        choices: list[int] = []
        while not choices:
            self._recipe = self._dropped(rng)
            self._lay()
            shown = np.bincount(self.render()[2].ravel(), minlength=1 + _BLOCKS)[1:]
            self.table.step(_WAIT_S)
            if not self.brought_down():
                choices = [
                    n for n, pixels in zip(self._start, shown, strict=True) if pixels > _MIN_PIXELS and self._carries(n)
                ]
        self.wanted = int(rng.choice(choices))
        self._lay()

    def render(self) -> tuple[Array, Array, Array]:
        """Returns what `DepthCamera.render` does."""
        solids = self.table.solids()
        return self.camera.render(list(solids.values()), [self.blocks[number].paint for number in solids])

    def block_at(self, point: Vector) -> int:
        """Returns the block that a gripper at this point would take."""
        solids = self.table.solids()
        return min(solids, key=lambda number: float(signed_distance(solids[number], np.array(point))))

    def take(self, number: int) -> None:
        """Takes a block away, without touching any other."""
        self._start = self.table.solids()
        self.table.remove(number)

    def brought_down(self) -> list[int]:
        """Returns the blocks that have moved since the last was taken."""
        solids = self.table.solids().items()
        return [n for n, solid in solids if math.dist(solid.position, self._start[n].position) > BROUGHT_DOWN]

    def _dropped(self, rng: np.random.Generator) -> list[Block]:
        """Drops blocks one by one. Returns each where it came to rest."""
        table, materials = BulletTable(), []
        for hue in (rng.random() + rng.permutation(_BLOCKS) / _BLOCKS) % 1:
            (x, y), size = rng.uniform(-1, 1, 2) * _SCATTER + (0, _HEAP_Y), tuple(rng.uniform(*_SIDES).tolist())
            block = Solid(BOX, (x, y, size[2] / 2), from_angles(0, 0, rng.uniform(0, np.pi)), size)
            others = [with_solid(Instance(""), solid) for solid in table.solids().values()]
            z = landing_height(with_solid(Instance(""), block), others) + size[2] / 2 + _DROP
            materials.append((rng.uniform(400, 900), rng.uniform(0.6, 0.85), colorsys.hsv_to_rgb(hue, 0.75, 0.85)))
            table.add(Solid(BOX, (x, y, z), block.orientation, size), *materials[-1][:2])
            table.step(0.6)
        table.step(_WAIT_S)
        return [Block(solid, *material) for solid, material in zip(table.solids().values(), materials, strict=True)]

    def _lay(self) -> None:
        self.table = BulletTable()
        self.blocks = {self.table.add(block.solid, block.density, block.friction): block for block in self._recipe}
        self._start = self.table.solids()

    def _carries(self, number: int) -> bool:
        self._lay()
        self.take(number)
        self.table.step(_WAIT_S)
        return bool(self.brought_down())
