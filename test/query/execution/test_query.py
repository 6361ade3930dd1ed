"""Tests the results and the error messages of REPLAY, PREDICT and FABRICATE queries."""

import re

import cv2
import numpy as np
import pytest
from helpers import ROOT
from helpers.pictures import GREEN, HOUSE, RED, shape

from vividnet_ros import Force, Impulse, Observation, Pose, VividNet, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.memory.store import Store
from vividnet_ros.query.language.parser import parse_expression, parse_query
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
        ("REPLAY * WHERE left_of(square) AND below(#901)", "track", [902, 903]),
        ("REPLAY * WHERE right_of(#903) OR above(square)", "track", [901, 904]),
        ("REPLAY * FROM perceived WHERE near(square)", "id", []),
        ("REPLAY LAST #901 WHERE x < 300", "time", [2]),
        ("REPLAY LAST square, #902 WHERE time < 3.5", "id", [4, 4]),
        ("REPLAY FROM perceived WHERE age <= 1500ms", "time", [3, 4]),
        ("REPLAY * FROM perceived MAP count() AS n GROUP BY symbol ORDER BY n", "n", [2, 15]),
        ("REPLAY square FROM perceived WHERE false MAP count() AS n", "n", [0]),
        ("REPLAY FROM perceived SOURCE 'other'", "id", []),
        ("REPLAY circle LIMIT 0", "track", []),
        ("REPLAY FROM (REPLAY circle FROM perceived WHERE x = 250)", "id", [3]),
        ("REPLAY circle WHERE symbol = '''; DROP TABLE instances; --'", "id", []),
    ],
)
def test_replay(system, text, name, values):
    assert column(system, text, name) == values


def test_what_is_inside_near_and_touching(system):
    text = "ADD square(width=200, stroke=10) AS tray, ADD circle(x=0) AS middle, ADD circle(x=70) AS rim, "
    text += "ADD circle(x=140) AS beside, ADD circle(x=300) AS far"
    scene = system.query(f"FABRICATE {text}").observations[0]
    tests = {"inside": ["middle", "rim"], "near": ["rim", "beside"], "touching": ["rim"]}
    for test, labels in tests.items():
        assert column(system, f"REPLAY * FROM @{scene.id} WHERE {test}(tray) MAP label AS own", "own") == labels


def test_touching_finds_a_contact_between_two_frames(tmp_path):
    store = Store(tmp_path)
    for n, (x, vx) in enumerate([(-63, 300), (-53, 300), (-43, 300), (-47, -300), (-57, -300)]):
        items = (shape("square", track=1), shape("circle", x, track=2, vx=vx), shape("circle", 45, track=3))
        store.record(Observation(items, n * 10**9 // 30, sequence=n, camera=Pose(10 * n, 0, np.pi / 2)))
    with VividNet(tmp_path) as system:
        (row,) = system.query("REPLAY * FROM perceived WHERE touching(#1) MAP world_x AS u, world_y AS v").rows
    assert (row["id"], row["track"], row["u"], row["v"]) == pytest.approx((3, 2, 20, -43))


@pytest.mark.parametrize(
    ("pushes", "ends"),
    [
        ("GRAVITY (0, 10)", (5j, 300 + 5j)),
        ("FORCE (0, 10) ON scene", (2.5j, 300 + 5j)),
        ("IMPULSE (10, 0) ON a AT 500ms", (2.5, 300)),
        ("DRIVE a TO (0, 50) AT 0.5s, (30, 50, 1) AT 1s", (30 + 50j, 300)),
        ("DRIVE a TO (b.x - 100, 0) AT 0.1s", (200, 300)),
    ],
)
def test_each_way_to_push(system, pushes, ends):
    start = "(FABRICATE ADD circle(mass=2) AS a, ADD circle(x=300, mass=1) AS b)"
    last = system.query(f"PREDICT FROM {start} FOR 1s {pushes}").observations[-1]
    assert [item.centre for item in last.objects] == pytest.approx(ends, abs=0.1)


def test_rendering_from_a_chosen_pose(system):
    (usual,), (moved,) = (system.query(f"REPLAY RENDER {pose}").pictures() for pose in ("", "FROM (100, 20)"))
    assert np.array_equal(usual[20:, 100:], moved[:-20, :-100])
    assert usual[20:, 100:].std() > 5


def test_the_typed_calls_match_the_text_queries(system):
    typed = system.replay(
        "circle", 904, origin="perceived", where="x > 150", maps={"far": "x > 300"}, group_by="far", limit=6
    )
    text = "REPLAY circle, #904 FROM perceived WHERE x > 150 MAP x > 300 AS far GROUP BY far LIMIT 6"
    assert typed == system.query(text)
    assert [len(group.rows) for group in typed.groups] == [5, 1]
    futures = system.predict(1, Force(902, fy=8), candidates=[[], [Impulse(901, -100)]], step=1, gravity=(0, 2))
    assert futures.states[:, -1, futures.tracks.index(901), :2].ravel() == pytest.approx([550, 51, 470.4, 51], abs=0.1)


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


def test_fabricate_sets_removes_copies_and_adds(system):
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
        ("PREDICT FOR 2", "ends too soon. Expected h, min, ms, s"),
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
        (
            "REPLAY circle\nWHERE x > 0 AND widht > 1",
            "line 2, column 17: unknown field 'widht'. Did you mean 'width'?"
            "\n  WHERE x > 0 AND widht > 1\n                  ^",
        ),
        ("REPLAY circle WHERE count() > 1", "column 21: count() runs over many rows"),
        ("REPLAY WHERE near(square)", "needs two objects here"),
        ("REPLAY FROM (REPLAY MAP count() AS n)", "sums its rows up"),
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


def test_the_manuals_examples_run(system):
    manual = ROOT.joinpath("docs/queries.md").read_text()
    examples = re.search(r"## Examples\n.*?```sql\n(.*?)```", manual, re.DOTALL)[1].strip().split("\n\n")
    assert len(examples) > 3
    for example in examples:
        result = system.query(example)
        assert result.rows or result.observations


def test_a_direction_counts_from_an_off_centre_shape_s_real_edge(system):
    discs = ", ".join(f"ADD circle(x=300, y={y}, width=4)" for y in (-65, -50, 20, 40))
    origin = f"(FABRICATE ADD triangle(width=90, height=90), {discs})"
    for word, expected in (("above", -65), ("below", 40)):
        assert system.query(f"REPLAY circle FROM {origin} WHERE {word}(triangle) MAP y AS v").rows[0]["v"] == expected
        assert len(system.query(f"REPLAY circle FROM {origin} WHERE {word}(triangle)").rows) == 1


def test_a_refused_rendering_stores_nothing(system):
    before = len(system.timelines())
    for text in ("FABRICATE ADD circle", "PREDICT FOR 1s"):
        with pytest.raises(VividNetError, match="the camera"):
            system.query(f"{text} KEEP RENDER FROM (1e12, 0)")
    assert len(system.timelines()) == before


def test_descending_needs_an_order(system):
    with pytest.raises(VividNetError, match="needs order_by"):
        system.replay(origin="all", descending=True)


@pytest.mark.parametrize("text", ["not (not (x < 1))", "((x + 1)) * 2", "(x > 1) and ((y > 2) or (label = ')'))"])
def test_an_expression_s_text_keeps_its_brackets(text):
    assert parse_expression(text).text == parse_query(f"REPLAY * WHERE {text} LIMIT 1").request.where.text == text
