"""Measures lifelong learning: ./run exec python benchmarks/teaching.py [--seed N] [--pictures DIR]

A scripted operator teaches. It takes about five minutes, and exits 1 if a figure misses its target.
"""

import argparse
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import verbs
from support import scripted_operator
from support.instance_learner import InstanceLearner
from support.report import report
from support.taught_objects import assembly, placed
from support.worlds import BLUE, BROWN, RED, VIOLET, YELLOW, Camera, part

from vividnet_ros import VividNet
from vividnet_ros.learning.answers.answer_parser import Answer

# The objects that are taught, the earliest ones whose recall is tested, and the test pictures of each.
OBJECTS, FIRST, VIEWS = 100, 10, 20
# The answers that the decision matrix learns from before its predictions are scored.
ANSWERS = 50


def forgetting(rng, camera, system):
    """Yields how much recall of the first objects is lost by teaching many more."""
    things, recalls, seconds = [assembly(rng) for _ in range(OBJECTS)], [], []
    views = [(n, camera(verbs.anywhere(rng, things[n]))) for n in range(FIRST) for _ in range(VIEWS)]

    def recall(views):
        return 100 * np.mean([[o.symbol for o in system.see(view).objects] == [f"item {n}"] for n, view in views])

    for number, parts in enumerate(things):
        picture, began = camera(placed(parts, 320 + 240j)), time.perf_counter()
        system.teach(picture, f"this is an item {number}")
        seconds.append(time.perf_counter() - began)
        if number + 1 in (FIRST, OBJECTS):
            recalls.append(recall(views))
    every = recall([(n, camera(verbs.anywhere(rng, things[n]))) for n in range(OBJECTS) for _ in range(2)])
    note = (
        f"{recalls[0]:.1f}% then {recalls[1]:.1f}%; of all {OBJECTS} {every:.1f}%; slowest lesson {max(seconds):.2f} s"
    )
    yield f"recall lost on the first {FIRST} of {OBJECTS}, points", recalls[0] - recalls[1], 1, note


def deciding(rng, camera, folders, pictures):
    """Yields how often the decision matrix predicts the operator's remedy, and how many questions are asked."""
    seen = list(scripted_operator.visits(rng, camera, VividNet(next(folders)).see))
    asked, predicted, _ = scripted_operator.run_visits(InstanceLearner(next(folders)), seen)
    ours, summed = 100 * predicted[ANSWERS:].mean(axis=0)
    note = f"of {len(predicted) - ANSWERS}; by the sum of rows {summed:.1f}"
    yield f"remedies foreseen after {ANSWERS} answers, %", ours, (90, 100), note
    fewer, _, decided = scripted_operator.run_visits(InstanceLearner(next(folders), decide_alone=True), seen)
    yield "questions", asked.sum(), None, f"in each {scripted_operator.VISITS_PER_BIN} visits: {asked.tolist()}"
    yield "questions, deciding alone", fewer.sum(), None, f"{fewer.tolist()}; {sum(decided)} of {len(decided)} right"
    if pictures:
        (pictures / "questions.svg").write_text(
            scripted_operator.questions_chart({"Always asking": asked, "Deciding alone": fewer})
        )


BOOSTER = [part("square", YELLOW, 30, 34, 42j), part("triangle", RED, 34, 30, 76j, np.pi)]
SHUTTLE = [part("square", BLUE, 40, 52), part("triangle", VIOLET, 44, 36, -43j), part("circle", RED, 22, place=36)]
ROCK = [part("circle", BROWN, *layout) for layout in ((50, 50, 0j), (30, 30, 44), (24, 24, -12 + 39j))]
PIECES = {
    "booster": placed(BOOSTER, -110),
    "shuttle": placed(SHUTTLE, -110),
    "upper": placed(ROCK, 70 - 70j),
    "lower": placed(ROCK, 100 + 70j, 2.0),
}
# Each operator's lessons. A lesson is a symbol to teach, followed by the keys of the PIECES that it consists of.
OPERATORS = {
    "flat": (("ship", "booster", "shuttle"), ("asteroid", "upper"), ("belt-scene", *PIECES)),
    "deep": (
        *(("booster", "booster"), ("shuttle", "shuttle"), ("ship", "booster", "shuttle")),
        *(("asteroid", "upper"), ("belt", "upper", "lower"), ("space-scene", *PIECES)),
    ),
}


def two_operators(rng, camera, folders, pictures):
    """Yields the figures for two operators who teach the same scene differently (thesis figure 5.10).

    One operator names the ship at once, and the other names its pieces first.
    """
    whole, shapes = [item for parts in PIECES.values() for item in parts], set()
    for name, lessons in OPERATORS.items():
        learner = InstanceLearner(folder := next(folders), strict_axiom=True)
        system = VividNet(folder)
        leaves = system.see(camera(placed(whole, 320 + 240j))).leaves()
        for symbol, *pieces in lessons:
            learner.show(leaves, 3)
            places = [item.centre + 320 + 240j for piece in pieces for item in PIECES[piece]]
            tracks = [1 + int(np.argmin([abs(leaf.centre - place) for leaf in leaves])) for place in places]
            learner.agent.answer(Answer(f"this is a {symbol}", tracks=tuple(tracks)))
        scenes = [system.see(camera(placed(whole, 320 + 240j, turn))) for turn in rng.uniform(0, 7, VIEWS)]
        found = 100 * np.mean([[item.symbol for item in scene.objects] == [lessons[-1][0]] for scene in scenes])
        shapes.add(tuple(capsule.routes for capsule in system.knowledge.symbols()))
        note = f"{len(system.knowledge.symbols())} capsules, {len(learner.show(leaves, 3))} questions left"
        yield f"the {name} network: turned scenes with one root, %", found, (95, 100), note
        if pictures:
            (pictures / f"graph-{name}.svg").write_text(system.knowledge.graph())
    yield "different networks", len(shapes), (2, 2), ""


def figures(seed, pictures):
    camera, rngs = Camera(np.random.default_rng(seed)), (np.random.default_rng((seed, n)) for n in count())
    with tempfile.TemporaryDirectory() as root:
        folders = (Path(root, str(number)) for number in count())
        yield from forgetting(next(rngs), camera, VividNet(next(folders)))
        yield from verbs.figures(next(rngs), camera, lambda: VividNet(next(folders)))
        yield from deciding(next(rngs), camera, folders, pictures)
        yield from two_operators(next(rngs), camera, folders, pictures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pictures", type=Path, help="A folder for the curve and the two graphs")
    arguments = parser.parse_args()
    sys.exit(report(figures(arguments.seed, arguments.pictures)))
