"""The demo's steps: the robot sees, watches, learns the physics, is told three names, plans, plays and remembers."""

from pathlib import Path

import click
import numpy as np

from vividnet_ros.cli import output
from vividnet_ros.cli.demo import planner
from vividnet_ros.cli.demo.animation import PUCK_COLOUR, STRIKER_COLOUR, Animation, with_paths
from vividnet_ros.cli.demo.game import Game, running_game
from vividnet_ros.scene.drawing.annotate import annotate
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim import puck_table
from vividnet_ros.sim.tabletop import FPS

# Fixes the simulated table and its layouts, so that every run shows the same ones.
_SEED = 0
# An object at least this wide, in pixels, is a cushion. The next largest object, the ring, is about 100 pixels wide.
_MIN_CUSHION_WIDTH = 300
# The animation has every third camera frame, which keeps the GIF small.
_FRAME_STEP = 3
# How much of the watching the animation shows. The rest looks much the same.
_SHOWN_S = 3
# The animation draws every third imagined shot, since all of them would hide the table.
_SHOT_STEP = 3
# The query that the last step shows.
_MEMORY_QUERY = "REPLAY puck FROM perceived MAP max(speed) AS top_speed, last(x) AS x, last(y) AS y GROUP BY track"


def say(step: str, text: str) -> None:
    click.echo(f"\n{click.style(step, bold=True)} {text}")


def _annotated_table(game: Game) -> Array:
    """Draws the table with what is seen on it, except the cushions, whose names would crowd the edge."""
    return annotate(
        game.world.drawing(), [item for item in game.simulation.catch_up().objects if item.width < _MIN_CUSHION_WIDTH]
    )


def _watch(game: Game, animation: Animation, seconds: int) -> None:
    """Lets the robot watch the discs being struck at random for this many seconds."""
    say("See.", "Perception turns each frame into a scene graph. So far it knows only shapes.")
    click.echo(output.tree("scene", game.simulation.catch_up()))
    say("Watch.", f"Somebody knocks the discs about for {seconds} seconds. Nobody tells the robot the table's laws.")
    game.world.busy = True
    for _ in range(_SHOWN_S * FPS // _FRAME_STEP):
        game.simulation.film(_FRAME_STEP)
        animation.add(_annotated_table(game), "It watches for a minute", _FRAME_STEP / FPS)
    with click.progressbar(range(seconds - _SHOWN_S), label=" ") as rest:
        for _ in rest:
            game.simulation.film(FPS)
    game.world.busy = False


def _learn(game: Game) -> None:
    """Has the robot learn the physics, and prints the result beside the simulation's true values."""
    say("Learn.", "Physics fits its laws to what it remembers...")
    study = game.client.learn_physics()
    click.echo(f"  After {study.frames} frames of motion, {study.message}.")
    kinds: dict[str, dict[str, float]] = {}
    for prop in game.client.physics():
        if prop.subject.isdecimal() and prop.basis == "learnt":
            kinds.setdefault(prop.description, {})[prop.name] = prop.value
    for description, values in kinds.items():
        solid = values.get("solid", 1)
        nature = "not solid" if not solid else "static" if values.get("static") else "loose"
        names = [name for name in ("restitution", "drag", "table_friction") if solid and name in values]
        click.echo(f"  {description}: {', '.join([nature, *(f'{name} {values[name]:.3g}' for name in names)])}")
    click.echo(
        f"  In truth, the drag is {puck_table.LAWS.drag:g} and the table's friction {puck_table.LAWS.table_friction:g}."
    )


def _play(game: Game, animation: Animation) -> bool:
    """Plays the planner's shot, and returns whether it scored.

    The planner sends only its shot, so its predictions are repeated here for the animation.
    """
    shot, picture = game.wait_for_shot(), game.world.drawing()
    scene = planner.with_unit_striker_mass(game.client, game.client.replay().observations[0])
    striker, puck = (planner.named(scene, name).track for name in (planner.STRIKER, planner.PUCK))
    many = planner.imagine(game.client, scene, planner.opening_shots(scene)[::_SHOT_STEP], 1 / FPS)
    best = planner.imagine(game.client, scene, np.array([shot]), 1 / FPS)
    animation.add(_annotated_table(game), "Put the puck in the target", 1.0)
    animation.add(with_paths(picture, many, puck, PUCK_COLOUR, 0.4), "It imagines hundreds of shots", 1.5)

    game.world.strike(shot)
    while not game.world.table.still:
        planned = with_paths(
            with_paths(game.world.drawing(), best, striker, STRIKER_COLOUR, 1), best, puck, PUCK_COLOUR, 1
        )
        animation.add(planned, "and plays the best", _FRAME_STEP / FPS)
        game.simulation.film(_FRAME_STEP)
    scored = puck_table.scores(game.world.table)
    animation.add(planned, "In the target" if scored else "A miss", 1.0)
    imagined = planner.named(best.observations()[-1], planner.PUCK).centre
    error = abs(game.world.table.truth()[puck_table.PUCK].centre - imagined)
    where = "in the target" if scored else "outside the target"
    click.echo(
        f"  It strikes at {abs(shot):.0f} px/s. The puck stops {where}, {error:.1f} px from where it was imagined."
    )
    return scored


def run_scenario(gif: Path, watch_s: int = 60, shots: int = 3) -> None:
    """Runs the demo, with `watch_s` seconds of watching and then the shots, and saves its animation to `gif`."""
    animation, rng = Animation(), np.random.default_rng(_SEED + 1)
    with running_game(_SEED) as game:
        _watch(game, animation, watch_s)
        _learn(game)
        game.lay(puck_table.layout(rng))
        say("Name.", "The operator points at three things, once each.")
        for said, reply in game.tell_names():
            click.echo(f'  "{said}"  {reply}')
        tries = planner.SHOTS + planner.FINALISTS * planner.VARIATIONS
        say(
            "Imagine and play.",
            f"A planner, which is a node of its own, imagines {tries} shots for each that it plays.",
        )
        scored = 0
        for shot in range(shots):
            if shot:
                game.lay(puck_table.layout(rng))
            scored += _play(game, animation)
        say("Remember.", "Memory has all of it.")
        click.echo(f"  > {_MEMORY_QUERY}")
        click.echo(output.table(game.client.query(_MEMORY_QUERY).rows))
    animation.save(gif)
    say("Done.", f"It scored with {scored} of {shots} shots. {gif} shows them.")
