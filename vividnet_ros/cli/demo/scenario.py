"""The demo's story: see, watch, learn, hear the names, imagine, play and remember."""

from pathlib import Path

import click
import numpy as np

from vividnet_ros.cli import output
from vividnet_ros.cli.demo import planner
from vividnet_ros.cli.demo.animation import PUCK_PATH, STRIKER_PATH, Animation, with_paths
from vividnet_ros.cli.demo.game import Game, match
from vividnet_ros.scene.drawing.annotate import annotate
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim import puck_table
from vividnet_ros.sim.tabletop import FPS

_SEED, _CUSHION = 0, 300
# The animation has every third frame, this much of the watching, and every so many of the imagined shots.
_EVERY, _SHOWN_S, _THINNING = 3, 3, 3
_MEMORY = "REPLAY puck FROM perceived MAP max(speed) AS top_speed, last(x) AS x, last(y) AS y GROUP BY track"


def _say(step: str, text: str) -> None:
    click.echo(f"\n{click.style(step, bold=True)} {text}")


def _parsed(game: Game) -> Array:
    """The table with what is seen on it, less the cushions, whose names would crowd the edge."""
    return annotate(game.rink.drawing(), [own for own in game.simulation.catch_up().objects if own.width < _CUSHION])


def _watch(game: Game, reel: Animation, seconds: int) -> None:
    _say("See.", "Perception turns each frame into a scene graph. So far it knows only shapes.")
    click.echo(output.tree("scene", game.simulation.catch_up()))
    _say("Watch.", f"Somebody knocks the discs about for {seconds} seconds. Nobody tells the robot the table's laws.")
    game.rink.busy = True
    for _ in range(_SHOWN_S * FPS // _EVERY):
        game.simulation.film(_EVERY)
        reel.add(_parsed(game), "It watches for a minute", _EVERY / FPS)
    with click.progressbar(range(seconds - _SHOWN_S), label=" ") as rest:
        for _ in rest:
            game.simulation.film(FPS)
    game.rink.busy = False


def _learn(game: Game) -> None:
    _say("Learn.", "Physics fits its laws to what it remembers...")
    study = game.link.learn_physics()
    click.echo(f"  After {study.frames} frames of motion, {study.message}.")
    kinds: dict[str, dict[str, float]] = {}
    for own in game.link.physics():
        if own.subject.isdecimal() and own.basis == "learnt":
            kinds.setdefault(own.description, {})[own.name] = own.value
    for description, values in kinds.items():
        solid = values.get("solid", 1)
        nature = "not solid" if not solid else "static" if values.get("static") else "loose"
        names = [name for name in ("restitution", "drag", "table_friction") if solid and name in values]
        click.echo(f"  {description}: {', '.join([nature, *(f'{name} {values[name]:.3g}' for name in names)])}")
    click.echo(
        f"  In truth, the drag is {puck_table.LAWS.drag:g} and the table's friction {puck_table.LAWS.table_friction:g}."
    )


def _play(game: Game, reel: Animation) -> bool:
    """Plays the planner's shot. For the picture, the demo imagines again what the planner did."""
    shot, picture = game.command(), game.rink.drawing()
    scene = planner.weighed(game.link, game.link.replay().observations[0])
    striker, puck = (planner.named(scene, name).track for name in (planner.STRIKER, planner.PUCK))
    many = planner.imagine(game.link, scene, planner.opening_shots(scene)[::_THINNING], 1 / FPS)
    best = planner.imagine(game.link, scene, np.array([shot]), 1 / FPS)
    reel.add(_parsed(game), "Put the puck in the target", 1.0)
    reel.add(with_paths(picture, many, puck, PUCK_PATH, 0.4), "It imagines hundreds of shots", 1.5)

    game.rink.strike(shot)
    while not game.rink.table.still:
        planned = with_paths(with_paths(game.rink.drawing(), best, striker, STRIKER_PATH, 1), best, puck, PUCK_PATH, 1)
        reel.add(planned, "and plays the best", _EVERY / FPS)
        game.simulation.film(_EVERY)
    scored = puck_table.scores(game.rink.table)
    reel.add(planned, "In the target" if scored else "A miss", 1.0)
    imagined = planner.named(best.observations()[-1], planner.PUCK).centre
    error = abs(game.rink.table.truth()[puck_table.PUCK].centre - imagined)
    where = "in the target" if scored else "outside the target"
    click.echo(
        f"  It strikes at {abs(shot):.0f} px/s. The puck stops {where}, {error:.1f} px from where it was imagined."
    )
    return scored


def run_scenario(gif: Path, watch_s: int = 60, shots: int = 3) -> None:
    reel, rng = Animation(), np.random.default_rng(_SEED + 1)
    with match(_SEED) as game:
        _watch(game, reel, watch_s)
        _learn(game)
        game.lay(puck_table.layout(rng))
        _say("Name.", "The operator points at three things, once each.")
        for said, reply in game.tell_names():
            click.echo(f'  "{said}"  {reply}')
        tries = planner.SHOTS + planner.FINALISTS * planner.VARIATIONS
        _say(
            "Imagine and play.",
            f"A planner, which is a node of its own, imagines {tries} shots for each that it plays.",
        )
        scored = 0
        for shot in range(shots):
            if shot:
                game.lay(puck_table.layout(rng))
            scored += _play(game, reel)
        _say("Remember.", "Memory has all of it.")
        click.echo(f"  > {_MEMORY}")
        click.echo(output.table(game.link.query(_MEMORY).rows))
    reel.save(gif)
    _say("Done.", f"It scored with {scored} of {shots} shots. {gif} shows them.")
