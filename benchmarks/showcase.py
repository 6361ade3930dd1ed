"""Scores the demo's planner on learnt physics and on pymunk: ./run exec python benchmarks/showcase.py [--seed N]

It takes about ten minutes, and exits 1 if a figure misses its target.
"""

import argparse
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from support.report import report

from vividnet_ros import Observation
from vividnet_ros.cli.demo import planner
from vividnet_ros.cli.demo.game import NAMES, running_game
from vividnet_ros.sim import puck_table
from vividnet_ros.sim.tabletop import FPS, Tabletop, TabletopLaws

WATCH_S = 60
# The peers start from the true positions plus this much noise, in pixels.
PLACE_NOISE = 0.1
# What somebody might guess without measuring. With no drag at all, no shot would ever end.
GUESSED_LAWS, GUESSED_MATERIAL = TabletopLaws(drag=1.0), {"density": 1.0, "restitution": 0.8, "friction": 0.2}


def played(things, laws, velocity, seconds=planner.HORIZON_S):
    """Gives the striker this velocity, and returns the table once all is at rest or `seconds` have passed."""
    table = Tabletop(things, laws)
    table.bodies[puck_table.STRIKER].velocity = velocity.real, velocity.imag
    for _ in range(round(seconds * FPS)):
        if table.still:
            break
        table.step()
    return table


class PymunkClient:
    """A stand-in for the planner's client that predicts with pymunk.

    It always knows what is static, and that the ring is only paint. If `told`, it also has the true laws.
    """

    def __init__(self, things, rng, told):
        def measured(thing):
            (part,) = thing.parts
            part = part.moved(part.centre + complex(*rng.normal(0, PLACE_NOISE, 2)))
            return replace(thing, parts=(part,), **({} if told else GUESSED_MATERIAL))

        self._things, self._laws = list(map(measured, things)), puck_table.LAWS if told else GUESSED_LAWS
        self.scene = Observation(tuple(replace(self._things[n].parts[0], symbol=NAMES[n], track=n) for n in NAMES))

    def predict(self, duration, candidates, **_):
        tables = (played(self._things, self._laws, complex(shot.px, shot.py), duration) for (shot,) in candidates)
        pucks = [table.bodies[puck_table.PUCK] for table in tables]
        states = [[[(*puck.position, puck.angle, *puck.velocity, puck.angular_velocity)]] for puck in pucks]
        return SimpleNamespace(states=np.array(states), tracks=(puck_table.PUCK,))


def our_shots(seed, layouts):
    """Returns the shot that the planner's node commands for each layout, and the seconds to plan one shot.

    The nodes first learn the physics by watching a different layout.
    """
    with running_game(seed) as game:
        game.world.busy = True
        game.simulation.film(WATCH_S * FPS)
        game.world.busy = False
        game.client.learn_physics()
        game.lay(layouts[0])
        list(game.tell_names())
        shots = []
        for things in layouts:
            game.lay(things)
            shots.append(game.wait_for_shot())
        game.end()
        scene, began = (
            planner.with_unit_striker_mass(game.client, game.client.replay().observations[0]),
            time.perf_counter(),
        )
        planner.best_shot(game.client, scene)
        return shots, time.perf_counter() - began


def peer_shots(layouts, rng, told):
    """Returns the shot that the planner chooses with pymunk for each layout, and the mean seconds to plan one."""
    began, peers = time.perf_counter(), (PymunkClient(things, rng, told) for things in layouts)
    return [planner.best_shot(peer, peer.scene) for peer in peers], (time.perf_counter() - began) / len(layouts)


def figures(seed, count):
    rng = np.random.default_rng([seed, 1])
    layouts = [puck_table.layout(rng) for _ in range(count)]
    shots, seconds = zip(
        our_shots(seed, layouts), *(peer_shots(layouts, rng, knows_laws) for knows_laws in (True, False)), strict=True
    )
    ours, told, untuned = (
        sum(
            puck_table.scores(played(things, puck_table.LAWS, shot, 60))
            for things, shot in zip(layouts, each, strict=True)
        )
        for each in shots
    )
    yield f"shots that score, of {count}", ours, None, f"pymunk with the true laws: {told}. Untuned: {untuned}"
    yield "  the true laws' success over ours", told / max(ours, 1e-9), 1 / 0.8, ""
    yield "  untuned pymunk's success over ours", untuned / max(ours, 1e-9), 1 / 2, ""
    yield "seconds to plan a shot", seconds[0], None, f"pymunk with the true laws: {seconds[1]:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shots", type=int, default=50)
    options = parser.parse_args()
    sys.exit(report(figures(options.seed, options.shots)))
