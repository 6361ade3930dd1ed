import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from props import GREEN, HOUSE, RED, shape

from vividnet_ros import Observation, VividNet, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.teacher import Teacher
from vividnet_ros.memory.store import Store
from vividnet_ros.query.parser import parse_expression
from vividnet_ros.scene.model import frame_view

BALLS = "(FABRICATE ADD circle(x=0, vx=100, mass=2) AS a, ADD circle(x=200, vx=-100) AS b)"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """Five frames, a second apart: a red disc that runs right, two green ones and a square that comes late."""
    state = tmp_path_factory.mktemp("state")
    Teacher(state).teach(HOUSE, Answer("toy house"))
    store = Store(state)
    for i in range(5):
        items = [shape("circle", 50 + 100 * i, 50, track=901, vx=100, colour=RED)]
        items += [shape("circle", 100 * n, 200, 20 + 10 * n, track=901 + n, colour=GREEN) for n in (1, 2)]
        items += [shape("square", 450, 150, track=904)] * (i > 2)
        store.record(Observation(tuple(items), i * 10**9, sequence=i, view=frame_view(640, 480)))
    with VividNet(state) as opened:
        yield opened


def column(system, text, name):
    return [row[name] for row in system.query(text).rows]


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("REPLAY", "id", [5]),
        ("replay Circle, square;", "track", [901, 902, 903, 904]),
        ("REPLAY square FROM perceived", "time", [3, 4]),
        ("REPLAY circle FROM @2 WHERE red > 0.5 AND NOT x < 100", "x", [150]),
        ("REPLAY circle FROM TIMELINE 1 WHERE track = #901 ORDER BY x DESC LIMIT 2", "x", [450, 350]),
        ("REPLAY circle MAP width / 2 AS r, r * r AS area ORDER BY area", "area", [225, 400, 400]),
        ("REPLAY FROM perceived WHERE distance(#901, square) < 70", "id", [5]),
        ("REPLAY FROM perceived MAP square.x AS at", "at", [None, None, None, 450, 450]),
        ("REPLAY circle WHERE NOT mass > 1", "track", []),
        ("REPLAY FROM perceived MAP square.x AS at ORDER BY at DESC LIMIT 3", "at", [450, 450, None]),
        ("REPLAY FROM perceived MAP square.x AS at LIMIT 1", "at", [None]),
        ("REPLAY WHERE time > 9 MAP circle.x AS ambiguous", "id", []),
        ("REPLAY circle WHERE r > 19 MAP width / 2 AS r", "track", [901, 903]),
        ("REPLAY square WHERE symbol = 'Square' MAP round(2.5) * stroke + 1 AS f", "f", [1]),
        ("REPLAY square MAP friction AS f", "f", [None]),
        ("REPLAY circle LIMIT 0", "track", []),
        ("REPLAY FROM (REPLAY circle FROM perceived WHERE x = 250)", "id", [3]),
        ("REPLAY circle WHERE symbol = '''; DROP TABLE instances; --'", "id", []),
    ],
)
def test_replay(system, text, name, values):
    assert column(system, text, name) == values


def test_groups_and_their_links(system):
    result = system.query(
        "REPLAY circle FROM perceived GROUP BY floor(x / 200), y HAVING count() > 1 AND max(speed) > 0"
    )
    assert [(group.key, len(group.rows)) for group in result.groups] == [((0, 50), 2), ((1, 50), 2)]
    assert list(result.graph().edges) == [((0, 50), (1, 50))]


def test_a_prediction_lists_each_step_on_a_time_line_of_its_own(system):
    result = system.query("PREDICT FOR 250ms STEP 0.1s")
    assert [step.time for step in result.observations] == pytest.approx([4.1, 4.2, 4.25])
    assert (result.origin_id, result.observations[-1].objects[0].x) == (5, pytest.approx(475))
    assert system.query(f"REPLAY FROM TIMELINE {result.observations[0].timeline}").observations == result.observations
    assert column(system, "REPLAY FROM perceived", "id") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("test", "time"), [("distance(a, b) <= 0", 0.8), ("a.x > 25", 0.25), ("a.x = 0", 0), ("a.y > 9", 2)]
)
def test_until_finds_the_instant_whatever_the_step(system, test, time):
    assert system.query(f"PREDICT FROM {BALLS} FOR 2s STEP 1s UNTIL {test}").observations[-1].time == pytest.approx(
        time, abs=1e-3
    )


def test_until_stops_at_a_listed_step_where_it_holds_only_briefly(system):
    text = "PREDICT FROM (FABRICATE ADD circle(vx=3000)) FOR 1s STEP 1ms UNTIL abs(circle.x - 112) < 3"
    assert system.query(text).observations[-1].objects[0].x == pytest.approx(109, abs=0.1)


def test_a_replay_lists_a_part_once(system):
    result = system.query('REPLAY "toy house", triangle FROM (FABRICATE ADD "toy house")')
    assert (len(result.rows), len(list(result.observations[0].walk()))) == (2, 5)


def test_a_stated_mass_sets_the_scale_for_the_others(system):
    a, b = system.query(f"PREDICT FROM {BALLS} FOR 0.5s FORCE (0, 400) ON b TORQUE 400 ON a").observations[-1].objects
    assert (a.y, b.y, a.spin) == pytest.approx((0, 25, 0.5), abs=0.01)


def test_each_change(system):
    text = "FABRICATE FROM latest SET #901.x = x + #902.x, REMOVE #902, COPY square TO #903, ADD triangle(y=9) AS t"
    moved, copied, square, added = system.query(text).observations[0].objects
    assert (moved.x, copied.track, copied.symbol, copied.centre) == (550, 903, "square", 200 + 200j)
    assert (square.track, added.label, added.y, added.sighting.value) == (904, "t", 9, "imagined")


def test_a_taught_symbol_is_drawn_from_its_attributes(system):
    result = system.query('FABRICATE FROM latest ADD "Toy House"(x=300, y=360, width=260, angle=0, vx=5) RENDER')
    house = result.observations[0].objects[-1]
    assert [part.width for part in house.parts] == pytest.approx([2 * part.width for part in HOUSE])
    assert len({item.track for item in house.walk()}) == 5
    assert {part.vx for part in house.parts} == {5}
    picture = cv2.imdecode(np.frombuffer(result.frames[0], np.uint8), cv2.IMREAD_COLOR)
    for part in house.parts:
        assert picture[round(part.y), round(part.x)] / 255 == pytest.approx(part.colour[::-1], abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends too soon"),
        ("REPLAY circle\n  FORM latest", "line 2, column 3: unexpected 'FORM'. Did you mean FROM"),
        ("PREDICT FOR 2", "ends too soon. Expected ms, s"),
        ("REPLAY WHERE $", "unexpected '$'"),
        ("REPLAY cirle", "Did you mean 'circle'"),
        ("REPLAY circle WHERE rde > 0", "Did you mean 'red'"),
        ("REPLAY circle WHERE x", "true or false"),
        ("REPLAY circle WHERE symbol > 3", "compares text with a number"),
        ("REPLAY WHERE x > 0", "belongs to an object"),
        ("REPLAY MAP distanse(a, b) AS d", "Did you mean 'distance'"),
        ("REPLAY MAP distance(circle, square) AS d", "could be any of 3"),
        ("REPLAY FROM perceived MAP distance(#1, square) AS d", "no track #1"),
        ("REPLAY FROM @99999", "no observation @99999"),
        ("REPLAY FROM (REPLAY WHERE false)", "matched no observation"),
        ("REPLAY LIMIT 1.5", "whole number"),
        ("PREDICT FOR 1000000000s", "limit of 120 s"),
        ("PREDICT FOR 0s", "above 0"),
        ("PREDICT FOR 1s UNTIL distance(sqare, #901) < 1", "Did you mean 'square'"),
        ("PREDICT FOR 30s RENDER", "limit of 600"),
        ("FABRICATE ADD circle(width=-1)", "width of circle is -1"),
        ("FABRICATE ADD circle(x=1/0)", "undefined"),
        ("FABRICATE ADD circle(colour=1)", "unknown attribute 'colour'"),
        ("REPLAY WHERE false AND nonsense > 3", "unknown field 'nonsense'"),
        ("PREDICT FOR 1s UNTIL false AND sqare.x < 1", "Did you mean 'square'"),
        ('FABRICATE ADD "toy house", SET triangle.mass = 9', "moves as one body"),
        ("FABRICATE ADD square(stroke=1e-20)", "under the limit"),
        ('FABRICATE ADD square AS "\udce9"', "UTF-8"),
        ("FABRICATE ADD blob", "needs an outline"),
        ("FABRICATE ADD circle AS a, ADD square AS a", "already in use"),
        ("REPLAY WHERE " + "-" * 500 + "1", "nested deeper"),
        ("REPLAY " + "a," * 20000, "over the limit"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_mistake_is_named(system, text, cause):
    with pytest.raises(VividNetError, match=re.escape(cause)):
        system.query(text)


arithmetic = st.recursive(
    st.integers(0, 9).map(str),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner),
        inner.map("({})".format),
        inner.map("-{}".format),
    ),
    max_leaves=8,
)


@given(arithmetic)
def test_arithmetic_binds_as_in_python(text):
    assert Evaluator().values(parse_expression(text).tree, Rows.of(Observation())).listed() == [eval(text)]


@settings(max_examples=300)
@given(
    st.sampled_from(
        ["REPLAY circle WHERE", "REPLAY circle MAP", "FABRICATE FROM latest SET square.x =", "PREDICT FOR 9ms UNTIL"]
    ),
    st.lists(
        st.sampled_from([*"()+-/<=,.x0", "1e308", "'t'", "#901", "square", "if(", "min(", "distance(", "AS y", "not"]),
        max_size=7,
    ),
)
def test_any_text_gives_a_result_or_a_refusal(system, opening, words):
    try:
        result = system.query(" ".join([opening, *words]))
    except VividNetError as error:
        assert str(error)  # noqa: PT017
    else:
        assert set(result.to_json()) >= {"observations", "rows", "groups", "links"}


def test_the_manuals_examples_run(system):
    manual = Path(__file__).parents[1].joinpath("docs/queries.md").read_text()
    examples = re.search(r"## Examples\n.*?```sql\n(.*?)```", manual, re.DOTALL)[1].strip().split("\n\n")
    assert len(examples) > 3
    for example in examples:
        result = system.query(example)
        assert result.rows or result.observations
