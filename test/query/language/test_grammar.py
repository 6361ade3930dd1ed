"""Tests properties of the query grammar, and runs the fuzzer briefly."""

import re
from dataclasses import replace

import pytest
from fuzzing import Sentences, furnished, fuzz
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Add, Observation, Status, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.query.language.parser import parse_expression, parse_query
from vividnet_ros.query.language.query_writer import fabricate_text, replay_text
from vividnet_ros.query.language.requests import Fabricate


def value(text):
    return Evaluator().values(parse_expression(text).tree, Rows.of(Observation())).listed()[0]


def joined(inner, signs):
    return st.builds("{} {} {}".format, inner, st.sampled_from(signs), inner) | inner.map("({})".format)


SUMS = st.recursive(
    st.integers(0, 9).map(str), lambda inner: joined(inner, "+-*") | inner.map("-{}".format), max_leaves=8
)
TESTS = st.recursive(
    st.builds("{} {} {}".format, SUMS, st.sampled_from(["<", "<=", "==", "!=", ">"]), SUMS),
    lambda inner: joined(inner, ["and", "or"]) | inner.map("not {}".format),
    max_leaves=5,
)


@given(SUMS | TESTS)
def test_operators_bind_as_in_python(text):
    assert value(text) == eval(text)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\n")))
def test_any_quoted_text_parses_back_to_itself(text):
    assert value("'" + text.replace("'", "''") + "'") == text


@given(st.text(st.characters(codec="utf-8"), min_size=1), st.floats(allow_nan=False, allow_infinity=False))
def test_any_name_is_written_and_parsed_back_or_refused(name, number):
    try:
        text = fabricate_text(Fabricate(None, (Add(name, {name: number}, name),)))
    except VividNetError:
        assert set(name) & set('"\n')
    else:
        ((symbol, values, label),) = (vars(change).values() for change in parse_query(text).request.changes)
        assert (symbol, label, value(values[symbol].text)) == (normal_name(name), normal_name(name), number)


def parsed(rule, count=400):
    sentences = Sentences(1)
    for words in (sentences.sound(rule, 2) for _ in range(count)):
        try:
            yield words, parse_query(" ".join(words))
        except VividNetError as error:
            assert "unexpected" not in str(error), words  # noqa: PT017


def test_a_replay_that_is_written_out_reads_back_the_same():
    requests = [query.request for words, query in parsed("replay") if '" "' not in " ".join(words)]
    assert len(requests) > 150
    for request in requests:
        plain = replace(request, origin=replace(request.origin, source=""), render=False, camera=None)
        assert parse_query(replay_text(request)).request == plain


def test_case_and_line_breaks_change_nothing():
    def shape(query):
        return re.sub(r"text=(['\"]).*?\1, tree|at=\w+", "", repr(query)).lower()

    found = [(words, query) for words, query in parsed("query") if "'" not in "".join(words)]
    assert sum(isinstance(query.request, Replay) for _, query in found) > 30
    for words, query in found:
        assert shape(parse_query("\r\n\t".join(words).upper() + ";\n")) == shape(query)


@pytest.mark.parametrize("seed", [1, 2])
def test_any_text_gives_a_result_or_a_refusal(tmp_path, seed):
    with furnished(tmp_path) as system:
        assert fuzz(system, seed, 1000)[Status.OK] > 100


@pytest.mark.parametrize(
    "name", ["push", "speed", "radius", "height", "each", "changes", "since", "min", "h", "photos", "distinct"]
)
def test_a_word_that_was_no_keyword_in_the_first_release_still_needs_no_quotes(name):
    for text in (
        "REPLAY {0}",
        "REPLAY LAST {0}, {0} FROM all WHERE {0}.x > {0} MAP count({0}) AS {0} ORDER BY {0} RENDER",
        "PREDICT FOR 1s FORCE (1, 0) ON {0} UNTIL distance({0}, a) < 1",
        "FABRICATE ADD {0} AS {0}, REMOVE {0}, SET {0}.{0} = 1, COPY {0} TO {0}",
    ):
        assert type(parse_query(text.format(name)).request) is type(parse_query(text.format("a")).request)
    assert parse_query(f"REPLAY {name}").request.subjects == (name,)
