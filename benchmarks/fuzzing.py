"""Fuzzes the query language with random sentences from its grammar, half of which are then damaged.

Each query must give a result that is plain JSON, or be refused. Anything else ends the run, and shows the query.
"""

import json
import random
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import click
from lark import Lark
from support.histories import history
from support.worlds import BLUE, RED, part

import vividnet_ros
from vividnet_ros import Observation, Status, VividNet, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import SIGNATURES
from vividnet_ros.memory.store import Store

_OBJECTS = ["circle", "square", "triangle", "cart", "a", "scene"]
# Sample text for the grammar's open-ended terminals. Ordinary values are repeated to make them likelier.
_WORDS = {
    "NAME": [*_OBJECTS, "x", "y", "vx", "width", "time", "id", "symbol", "long"] * 6
    + [f'"{name}"' if name == "source" else name for name in (*names.INSTANCE_NAMES, *names.OBSERVATION_NAMES)],
    "QUOTED_NAME": ['"cart"', '"circle"', '"x"', '"a"', '"*"', '"from"', '"é ñ"', '" "'],
    "TEXT": ["'camera'", "'circle'", "''", "'''; DROP TABLE tail; --'", "'\0'"],
    "NUMBER": ["1", "2", "3", "0.5", "20"] * 3 + ["0", "1e-320", "1e308", "1e999", "999999999", "9" * 18, "9" * 19],
    "TRACK": ["#1", "#2", "#3"] * 3 + ["#0", "#77", "#k7m2x", "#mug", "#" + "9" * 18],
    "OBSERVATION": ["@1", "@301", "@305", "@307", "@0", "@" + "9" * 18],
}
_FUNCTIONS = sorted(signature for signature in SIGNATURES if signature[0].isidentifier())
# Tokens that are inserted to damage a sentence.
_JUNK = [*"()'\"#@,.;*-\\\n\t\0%İ²٣’\ufeff\u2028\udc80", "()", "1e", "AS", "NOT", "RENDER", "LAST"]  # noqa: RUF001


class Sentences:
    """A generator of random queries."""

    def __init__(self, seed):
        text = Path(vividnet_ros.__file__).parent.joinpath("query/language/grammar.lark").read_text()
        grammar = Lark(text, start="statement", parser="lalr")
        self._rng, self._rules = random.Random(seed), {}
        self._words = {terminal.name: [terminal.pattern.value] for terminal in grammar.terminals} | _WORDS
        for rule in grammar.rules:
            self._rules.setdefault(rule.origin.name, []).append([symbol.name for symbol in rule.expansion])

    def sound(self, name="statement", depth=0):
        """Returns the words of a random grammatical expansion of the rule `name`.

        Short expansions are the likeliest, and more so at greater depth, so that the recursion ends.
        """
        if name in self._words:
            return [self._rng.choice(self._words[name])]
        forms = self._rules[name]
        odds = 0.8 if depth < 3 else 0.5 if depth < 6 else 0.1 if depth < 24 else 1e-3
        (form,) = self._rng.choices(forms, [odds ** len(option) for option in forms])
        if form[:2] == ["NAME", "LPAR"] or (name == "atom" and depth < 24 and self._rng.random() < 0.15):
            function, count = self._rng.choice(_FUNCTIONS)
            return [function, "(", " , ".join(" ".join(self.sound("atom", depth + 4)) for _ in range(count)), ")"]
        return [word for symbol in form for word in self.sound(symbol, depth + 1)]

    def damaged(self):
        """Returns a random sentence with one or two words inserted, removed or replaced, and sometimes no spaces."""
        words, rng = self.sound(), self._rng
        for _ in range(rng.randint(1, 2)):
            place = rng.randrange(len(words) + 1)
            words[place : place + rng.randint(0, 1)] = rng.choice([[], [rng.choice(_JUNK)], words[:1], words[-1:]])
        return rng.choice([" ", " ", ""]).join(words)


def furnished(state):
    """Returns a system to query. It knows a composite with an adjective, and its memory has a block and a tail."""
    system = VividNet(state)
    for width, words in ((60, "this is a cart"), (100, "this is a long cart")):
        wheels = (part("circle", BLUE, 20, place=way * 20 + 26j) for way in (-1, 1))
        system.teach_scene(Observation((part("square", RED, width, 30), *wheels)), words)
    store = Store(state)
    for frame in history(305, 3):
        store.record(frame)
    system.query("FABRICATE FROM latest REMOVE circle, REMOVE square, ADD cart AS a")
    system.query("FABRICATE FROM @306 ADD circle(x=300, vx=-90)")
    return system


def fuzz(system, seed, count):
    """Runs `count` random queries, and returns how many ended with each status."""
    sentences, outcomes = Sentences(seed), Counter()
    for number in range(count):
        text = sentences.damaged() if number % 2 else " ".join(sentences.sound())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                json.dumps(system.query(text, timeout=5).to_json(), allow_nan=False)
            outcomes[Status.OK] += 1
        except Exception as error:
            if not isinstance(error, VividNetError) or error.status is Status.FAILED:
                raise AssertionError(ascii(text)) from error
            outcomes[error.status] += 1
    return outcomes


@click.command()
@click.option("--seed", default=0)
@click.option("--count", default=100_000)
def main(seed, count):
    with tempfile.TemporaryDirectory() as folder, furnished(Path(folder)) as system:
        for status, times in fuzz(system, seed, count).most_common():
            print(f"{status.name:16}{times:8}")


if __name__ == "__main__":
    main()
