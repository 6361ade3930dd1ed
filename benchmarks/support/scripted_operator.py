"""A scripted operator who answers questions while new kinds of object, and new forms of old kinds, keep arriving."""

import numpy as np
from verbs import anywhere

from support.taught_objects import assembly, swung, with_another
from vividnet_ros import VividNetError
from vividnet_ros.learning.questions.decision_matrix import REMEDIES
from vividnet_ros.scene.planar import geometry

# In a visit, one object of one of the kinds passes the camera.
KINDS, VISITS = 40, 1000
# Questions are counted in bins of this many visits.
VISITS_PER_BIN = 50
# The visits between the first appearances of two kinds.
NEW_KIND_EVERY = 10


def random_forms(rng, name):
    """Returns the forms of a new random kind of object, each as its parts and the operator's words for them.

    The plain form comes first, and then another arrangement, two poses of a verb and two degrees of an adjective.
    """
    while True:
        *rest, last = parts = assembly(rng)
        holder = min(rest, key=lambda other: geometry.gap(other, last))
        outwards = (last.centre - holder.centre) / abs(last.centre - holder.centre)
        poses = [[*rest, *swung([last], holder.centre, turn)] for turn in (0.6, 1.2)]
        styles = [[*rest, last.moved(last.centre + outwards * last.size * 0.6 * (k - 1), 0, k)] for k in (1.45, 1.9)]
        if all(geometry.gap(form[-1], other) > 2 for form in (*poses, *styles) for other in rest):
            break
    return [
        (parts, f"this is a {name}"),
        (with_another(rng, parts[:-1] if len(parts) > 3 else parts, 120), f"this is a {name}"),
        *((form, f"this {name} is opening") for form in poses),
        *((form, f"this is a heavy {name}") for form in styles),
    ]


def visits(rng, camera, see):
    """Yields for each visit the primitives that perception sees, and the operator's words for the object."""
    kinds = [random_forms(rng, f"item {number}") for number in range(KINDS)]
    for visit in range(VISITS):
        newest, wait = divmod(visit, NEW_KIND_EVERY)
        forms = kinds[newest][:1] if newest < KINDS and not wait else kinds[rng.integers(min(newest + 1, KINDS))]
        parts, words = forms[rng.integers(len(forms))]
        yield see(camera(anywhere(rng, parts))).leaves(), words


def run_visits(learner, seen):
    """Shows the learner each visit, and answers its questions. Returns three results.

    The first is the number of questions in each bin of visits. The second says for each answer whether the decision
    matrix, and a plain sum of its rows, predicted the remedy. The third says for each decision that the agent made
    alone whether the operator would have said the same.
    """
    asked, predicted, decided = np.zeros(len(seen) // VISITS_PER_BIN, int), [], []
    for visit, (leaves, words) in enumerate(seen):
        questions = learner.show(leaves, 1.6, 100 * visit + 1)
        while learner.decisions:
            learnt = learner.decisions.pop()[1]
            decided.append(
                set(words.split()) - {"this", "is", "a"} == set(f"{learnt.symbol} {learnt.attribute}".split())
            )
        for question in questions:
            asked[visit // VISITS_PER_BIN] += 1
            counts = learner.agent.matrix.counts[[feature - 1 for feature in question.situation.features]].sum(axis=0)
            summed = max(
                question.suggestions[:-1],
                key=lambda suggestion, counts=counts: counts[REMEDIES.index(suggestion.remedy)],
            )
            try:
                remedy = learner.answer(question, f"yes, {words}").remedy
            except VividNetError:
                remedy = learner.answer(question, "ignore this").remedy
            predicted.append((question.suggestions[0].remedy is remedy, summed.remedy is remedy))
    return asked, np.array(predicted), decided


def questions_chart(runs):
    """Returns an SVG chart of the questions in each bin of visits, with a line for each of two named runs."""
    top, lines = 5 * (1 + max(asked.max() for asked in runs.values()) // 5), []
    for row, ((name, asked), stroke) in enumerate(
        zip(runs.items(), ('"#1f5fbf"', '"#c2571a" stroke-dasharray="6 4"'), strict=True)
    ):
        points = " ".join(
            f"{50 + 540 * (n + 0.5) / len(asked):.0f},{230 - 200 * count / top:.0f}" for n, count in enumerate(asked)
        )
        key = f"400,{46 + 20 * row} 430,{46 + 20 * row}"
        lines += [f'<polyline points="{line}" fill="none" stroke-width="2" stroke={stroke}/>' for line in (points, key)]
        lines.append(f'<text x="438" y="{50 + 20 * row}">{name}</text>')
    lines += [f'<text x="42" y="{234 - 200 * n / top:.0f}" text-anchor="end">{n}</text>' for n in range(0, top + 1, 5)]
    lines += [
        f'<text x="{50 + 540 * n / VISITS:.0f}" y="248" text-anchor="middle">{n}</text>'
        for n in range(0, VISITS + 1, 200)
    ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="620" height="275" style="font:13px sans-serif;background:#fff">'
        f'<text x="50" y="18">Questions in each {VISITS_PER_BIN} visits</text>'
        '<text x="320" y="268" text-anchor="middle">Visits. '
        f'New kinds stop coming at {KINDS * NEW_KIND_EVERY}</text><path d="M50 30V230H590" fill="none" stroke="#777"/>'
        f"{''.join(lines)}</svg>\n"
    )
