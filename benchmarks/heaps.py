"""Scores the planner that takes a block from a heap: ./run exec python benchmarks/heaps.py [--seed N] [--heaps N]

It needs Bullet, which `./run demo --solids` installs. It takes about half an hour, and exits 1 if a figure misses its
target.
"""

import argparse
import math
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count

import numpy as np
from support.report import report

from vividnet_ros import Add, VividNet, VividNetError
from vividnet_ros.cli.demo.heap_planner import WANTED, next_move
from vividnet_ros.expressions.solid_fields import roll_and_pitch
from vividnet_ros.scene.spatial.footprint import heading_of, heights_of
from vividnet_ros.scene.spatial.rotations import matrix_of, quaternion_of
from vividnet_ros.scene.spatial.symmetry import BOX_TURNS
from vividnet_ros.sim.heap import LENS, Heap

# After each move the robot looks at this many frames, over one second.
FRAMES = 8
MATRIX = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]


def played(heap, choose):
    """Takes the blocks that `choose` returns. Returns whether the wanted one came out with no fall, and the moves."""
    for moves in count(1):
        try:
            heap.take(block := choose())
        except VividNetError as error:
            print(f"a planner was refused, which counts as a failure: {error}", file=sys.stderr)
            return False, moves
        heap.table.step(1.0)
        if heap.brought_down() or block == heap.wanted:
            return not heap.brought_down(), moves
    raise AssertionError


def highest_first(heap, _):
    def choose():
        solids = heap.table.solids()
        return max(solids, key=lambda number: heights_of(solids[number])[1])

    return played(heap, choose)


def told(heap, state):
    """The same planner, on a fabrication of the true poses, sizes, masses and frictions."""

    def add(number, solid):
        # Roll and pitch are ill-defined for a box that lies on its side or its back, so its axes are numbered anew.
        axes = matrix_of(solid.orientation)
        turn = BOX_TURNS[(axes @ BOX_TURNS)[:, 2, 2].argmax()]
        solid = replace(solid, orientation=quaternion_of(axes @ turn), size=solid.size @ np.abs(turn))
        roll, pitch = map(float, roll_and_pitch(matrix_of(solid.orientation)[2]))
        values = dict(zip(("x", "y", "z", "size_x", "size_y", "size_z"), (*solid.position, *solid.size), strict=True))
        values |= {"angle": heading_of(solid), "roll": roll, "pitch": pitch}
        _, density, friction, _ = heap.blocks[number]
        values |= {"mass": density * math.prod(solid.size), "restitution": 0}
        values |= {"friction": friction**2, "table_friction": 9.81 * friction}
        return Add("box", values, WANTED if number == heap.wanted else "")

    def choose():
        scene = robot.fabricate(*(add(*pair) for pair in heap.table.solids().items()))
        return heap.block_at(next_move(robot, scene).block.solid.position)

    with VividNet(state) as robot:
        return played(heap, choose)


def seeing(heap, state):
    """The planner on what a depth camera shows, with one name taught."""
    frames = count()

    def look():
        for _ in range(FRAMES):
            picture, depth, _ = heap.render()
            scene = robot.watch(picture, next(frames) / FRAMES, depth=depth)
        return scene

    def choose():
        scene, began = look(), time.perf_counter()
        block = next_move(robot, scene).block
        PLANNING_S.append(time.perf_counter() - began)
        return heap.block_at(block.solid.position)

    with VividNet(state, lens=MATRIX, profile="objects", models="none") as robot:
        scene, truth = look(), heap.table.solids()[heap.wanted].position
        block = min(scene.objects, key=lambda item: math.dist(item.solid.position, truth))
        robot.teach_scene(scene, f"this is the {WANTED}", [block.track])
        return played(heap, choose)


PLANNING_S = []


def figures(seeds):
    outcomes = {planner: [] for planner in (seeing, told, highest_first)}
    for seed in seeds:
        for planner, found in outcomes.items():
            with tempfile.TemporaryDirectory() as state:
                found.append(planner(Heap(seed), state))
        print(seed, *(found[-1] for found in outcomes.values()), file=sys.stderr)
    (own, own_moves), (best, best_moves), (rule, rule_moves) = (
        (sum(won for won, _ in found), np.mean([moves for won, moves in found if won])) for found in outcomes.values()
    )
    beside = f"{own} of {len(seeds)}; told the true scene {best}; the highest first {rule}"
    yield "success, as a share of the told planner's", own / best, (0.9, math.inf), beside
    yield "moves in a success", own_moves, rule_moves, f"told {best_moves:.2f}; the highest first {rule_moves:.2f}"
    yield "seconds to plan a move, median", np.median(PLANNING_S), None, ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--heaps", type=int, default=50)
    arguments = parser.parse_args()
    sys.exit(report(figures(range(1000 * arguments.seed, 1000 * arguments.seed + arguments.heaps))))
