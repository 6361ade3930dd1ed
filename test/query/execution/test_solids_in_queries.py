"""Tests REPLAY and FABRICATE on solids, and that the names which users taught keep their meaning."""

import math
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from helpers.depth_camera import box, cylinder, looking, scene_of, sphere
from helpers.pictures import HOUSE, shape
from helpers.table_of_solids import CUBE, RESTING, TABLE, hull, misperceived, varied_scene

from vividnet_ros import Add, Observation, VividNet, VividNetError
from vividnet_ros.cli.query import export, query
from vividnet_ros.expressions.solid_fields import heights
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.memory.store import Store
from vividnet_ros.query.execution.engine import is_quick_query
from vividnet_ros.query.language.parser import parse_query
from vividnet_ros.scene.columns import ObservationColumns
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import Similarity, to_picture
from vividnet_ros.scene.spatial.footprint import heights_of, with_solid
from vividnet_ros.scene.spatial.viewpoint import Viewpoint


def recorded(state, *scenes):
    store = Store(state)
    for number, scene in enumerate(scenes):
        store.record(replace(scene, stamp_ns=number * 10**8, sequence=number))
    store.close()
    return VividNet(state)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    """Two frames of `TABLE` with errors, of which the first is in a block. The second also has a hull, track 13."""
    store, rng = Store(state := tmp_path_factory.mktemp("state")), np.random.default_rng(0)
    store.reserve_tracks(13)
    store.record(scene_of(misperceived(TABLE, rng)))
    store.record(scene_of([*misperceived(TABLE, rng), hull(-0.3, 0.3, yaw=0.5)]))
    store.close()
    return state


@pytest.fixture(scope="module")
def system(state):
    with VividNet(state) as opened:
        yield opened


def column(system, text, name="track"):
    return [row[name] for row in system.query(text).rows]


def value(system, changes, expression, origin=""):
    return column(system, f"REPLAY FROM (FABRICATE {origin} {changes}) MAP {expression} AS v", "v")[0]


@pytest.mark.parametrize("origin", ["@1", "latest"])
@pytest.mark.parametrize(
    ("subjects", "test", "tracks"),
    [
        ("cylinder", "true", [3, 6, 7]),
        ("sphere, #1", "z > 0.06", [5]),
        ("circle", "shape = 'Sphere'", [5, 12]),
        ("box", "bottom > 0.01", [2, 8]),
        ("*", "top > 0.15 OR abs(pitch) > 0.5", [3, 10]),
        ("*", "size_x > 0.15 AND roll = 0 AND vz = 0", [8, 10]),
        ("*", "on(#1)", [2]),
        ("*", "ON(#6) AND on(#7)", [8]),
        ("*", "above(#1)", [2, 3]),
        ("*", "below(#3)", [1, 2]),
        ("*", "touching(#3)", [2]),
        ("*", "near(#3)", [2, 5]),
        ("*", "inside(#2)", []),
        ("*", "distance3(#3) < 0.06", [1, 2, 4, 5]),
        ("*", "left_of(#1) AND y > 0.5", [9, 10]),
        ("sphere", "on(sphere, #4) AND sphere.bottom > 0.04", [5]),
    ],
)
def test_replay(system, origin, subjects, test, tracks):
    assert column(system, f"REPLAY {subjects} FROM {origin} WHERE {test}") == tracks


def test_history_is_searched_by_shape_and_for_what_rests_on_what(system):
    assert column(system, "REPLAY sphere FROM perceived", "id") == [1, 1, 2, 2]
    assert column(system, "REPLAY LAST cylinder WHERE id < 2") == [3, 6, 7]
    for lower in range(1, 13):
        found = column(system, f"REPLAY * FROM perceived WHERE on(#{lower})")
        assert found == 2 * [a for a, b in RESTING if b == lower]
    (row,) = system.query("REPLAY hull").rows
    assert [row[name] for name in ("symbol", "shape", "z", "bottom", "top")] == ["blob", "hull", 0.025, 0, 0.05]


@pytest.mark.parametrize("flipped", [False, True])
def test_the_columns_of_heights_agree_with_each_solid_s_own(flipped):
    scene = Similarity(flipped=flipped).scene(varied_scene())
    found = heights(ObservationColumns([scene]), np.arange(len(scene.objects)))
    assert np.transpose(found) == pytest.approx(np.array([heights_of(item.solid) for item in scene.objects]))


def test_flat_things_are_prisms_and_keep_the_picture_s_meaning_of_above(system):
    flat = "ADD square(y=0.2, width=0.1, depth=0.02) AS mat, ADD circle(y=0.2) AS coin, ADD circle AS far"
    for expression, expected in {
        "mat.z": None, "mat.shape": None, "mat.bottom": 0, "mat.top": 0.02, "above(mat, far)": True,
        "on(coin, mat)": True, "on(mat, coin)": False, "distance3(mat, far)": pytest.approx(0.13),
        "box.bottom": pytest.approx(0.02), "on(box, mat)": True, "above(box, mat)": False,
        "distance3(far, box)": pytest.approx(math.hypot(0.16, 0.02)),
    }.items():  # fmt: skip
        assert value(system, f"{flat}, ADD box(y=0.2)", expression) == expected, expression


def test_a_ball_is_inside_a_bowl_s_hull_and_not_inside_what_it_stands_on(system):
    bowl = "ADD cylinder(width=0.2, depth=0.05)"
    assert value(system, f"{bowl}, ADD sphere(bottom=0.02)", "inside(sphere, cylinder)")
    assert not value(system, f"{bowl}, ADD sphere", "inside(sphere, cylinder)")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ("ADD box(x=1) AS a", {"z": 0.02, "size_z": 0.04, "x": 1}),
        ("ADD box(x=1, width=0.1, depth=0.02) AS a", {"size_y": 0.1, "top": 0.02, "depth": 0.02}),
        ("ADD sphere(x=#3.x, y=#3.y, depth=0.02) AS a", {"bottom": 0.16, "width": 0.02}),
        (
            "ADD cylinder(x=1, height=0.02, depth=0.1, pitch=1.5707963) AS a",
            {"top": 0.02, "width": 0.1, "size_x": 0.02},
        ),
        ("ADD box(z=0.3, roll=0.2, pitch=-0.3, angle=4) AS a", {"z": 0.3, "roll": 0.2, "pitch": -0.3, "angle": 4}),
        ("ADD box(bottom=0.1, roll=0.2) AS a, SET a.pitch=0.1, SET a.size_z=0.2", {"bottom": 0.1, "roll": 0.2}),
        ("ADD box(roll=0.2, vx=1) AS a, SET a.roll=0, SET a.top=0.5, SET a.y=z", {"y": 0.48, "depth": 0.04, "vx": 1}),
        ("ADD box(x=1, bottom=0.1, angle=1) AS a, COPY hull TO a", {"x": 1, "angle": 1, "top": 0.15}),
        ("ADD circle(x=1) AS a, COPY #10 TO a", {"x": 1, "pitch": -math.pi / 6, "bottom": 0}),
    ],
)
def test_fabrication_keeps_a_solid_and_its_footprint_in_step(system, changes, expected):
    scene = system.query(f"FABRICATE FROM latest {changes}").observations[0]
    (row,) = system.replay(origin=scene, maps={name: f"a.{name}" for name in expected}).rows
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.003 * ("#3" in changes) + 1e-6)
    for item in scene.objects:
        footprint = with_solid(item, item.solid)
        assert (item.symbol, item.velocity) == (footprint.symbol, pytest.approx(footprint.velocity))
        assert geometry.box([item]) == pytest.approx(geometry.box([footprint]), abs=5e-4)
        assert item.attributes["depth"] == pytest.approx(footprint.attributes["depth"])


def test_solids_are_stacked_in_layers_and_nothing_falls_when_one_is_removed(system):
    scene = system.fabricate(Add("box"), Add("cylinder"), Add("sphere"), Add("box", {"x": 1}))
    assert [(item.layer, item.solid.position[2]) for item in scene.objects] == [
        (layer, pytest.approx(0.02 + 0.04 * layer)) for layer in (0, 1, 2, 0)
    ]
    assert value(system, "REMOVE cylinder", "sphere.bottom", f"FROM @{scene.id}") == pytest.approx(0.08)


def test_with_z_into_the_table_solids_are_added_on_the_camera_s_side(tmp_path):
    scene = replace(Similarity(flipped=True).scene(scene_of([box(0, 0, CUBE)])), camera=Pose(z=-0.5))
    scene = replace(scene, objects=(replace(scene.objects[0], track=901),))
    with recorded(tmp_path, scene) as system:
        found = [value(system, "ADD sphere", e, "FROM latest") for e in ("sphere.z", "sphere.top", "on(sphere, box)")]
        assert found == pytest.approx([-0.07, 0.09, True])
        with pytest.raises(VividNetError, match="z points into the surface"):
            system.query("FABRICATE FROM latest SET box.z = 0.1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FABRICATE ADD hull", "a hull needs vertices"),
        ("FABRICATE ADD bax", "Did you mean 'box'"),
        ("FABRICATE ADD box(z=1, top=2)", "z and top each say how high"),
        ("FABRICATE ADD box(bottom=-1)", "beneath the surface"),
        ("FABRICATE ADD box(depth=0)", "needs a size along each axis"),
        ("FABRICATE ADD box(size_x=-1)", "size_x of box is -1"),
        ("FABRICATE ADD box(skew=0.01)", "is a solid, and has no skew"),
        ("FABRICATE ADD cylinder(width=0.1, height=0.2)", "width and height of a cylinder must be equal"),
        ("FABRICATE ADD circle(z=1)", "only a solid has a z"),
        ("FABRICATE FROM latest SET #10.width = 1", "is tilted, so set its size_x"),
        ("FABRICATE FROM latest REMOVE box", "could be any of 7"),
        ("REPLAY * WHERE shape = 'cube'", "It is 'box', 'cylinder', 'sphere' or 'hull'"),
        ("REPLAY * WHERE shape = box", "with quotes"),
        ("REPLAY FROM @1 WHERE on(hull, #1)", "unknown object 'hull'"),
        ("REPLAY RENDER FROM (1, 2, 3) TO (1, 2, 3)", "the same point"),
    ],
)
def test_mistakes_are_refused_with_the_cause(system, text, cause):
    with pytest.raises(VividNetError, match=cause):
        system.query(text)


def test_a_solid_needs_metres_which_an_empty_memory_allows(tmp_path):
    with VividNet(tmp_path) as system:
        assert (system.fabricate(Add("box")).unit, system.fabricate(Add("square")).unit) == ("m", "px")
    with recorded(tmp_path, Observation()) as system, pytest.raises(VividNetError, match="this scene is in pixels"):
        system.fabricate(Add("box"))


def test_a_label_a_taught_symbol_and_a_taught_adjective_win_over_the_new_names(tmp_path, system):
    assert value(system, "ADD box, ADD sphere(x=1) AS box", "box.x") == 1
    teacher = Teacher(tmp_path)
    teacher.teach(HOUSE, Answer("box"))
    teacher.teach((replace(HOUSE[0], width=HOUSE[0].width * 1.5), *HOUSE[1:]), Answer(symbol="box", attribute="top"))
    with recorded(tmp_path, scene_of([box(0, 0, CUBE)])) as taught:
        assert column(taught, "REPLAY box") == []
        assert column(taught, "REPLAY * WHERE shape = 'box' MAP top AS top", "top") == [None]
        assert value(taught, "ADD box(x=1, top=0.5)", "box.top", "FROM latest") == 0.5
    with recorded(tmp_path, Observation((shape("circle", 0, 0, track=5),))) as taught:
        assert taught.fabricate(Add("box")).objects[0].parts


def test_a_taught_arrangement_of_solids_is_added_moved_and_taken_apart(tmp_path):
    lamp = scene_of([cylinder(0, 0.4, 0.04, 0.1), sphere(0, 0.4, 0.06, bottom=0.1)])
    Teacher(tmp_path).teach(to_picture(lamp).scene(lamp).objects, Answer("lamp"))
    with VividNet(tmp_path) as system:
        added = "ADD box(x=0.3, width=0.1), ADD lamp(x=0.3)"
        for changes, expression, expected in (
            ("", "lamp.top", 0.26), ("", "on(lamp, box)", True), ("", "on(sphere, lamp)", False),
            ("", "distance3(sphere, box)", 0.1), (", SET lamp.bottom=0, SET lamp.x=0", "sphere.z", 0.13),
            (", SET lamp.width=lamp.width / 2", "lamp.top", 0.18), (", SET sphere.bottom=0.3", "lamp.top", 0.36),
            (", REMOVE sphere", "lamp.top", 0.2),
        ):  # fmt: skip
            assert value(system, added + changes, expression) == pytest.approx(expected, abs=1e-3), expression
        with pytest.raises(VividNetError, match="roll belongs to one of the parts of lamp"):
            system.query("FABRICATE ADD lamp(roll=1)")


@pytest.mark.parametrize(
    "eye", [(0.3, -0.2, 0.4), (0.0, 0.5, 0.6), (-1.0, 0.9, 0.0), (0.2, 0.1, -0.4), (0.0, 0.5, -1.0)]
)
def test_render_from_to_gives_a_level_camera_that_looks_at_the_point(eye):
    pose, lens = parse_query(f"REPLAY RENDER FROM {eye} TO (0, 0.5)").request.camera, scene_of([]).lens
    view = Viewpoint(pose, lens)
    (pixel, higher), depths = view.project(np.array([(0, 0.5, 0), (0, 0.5, math.copysign(0.1, eye[2]))]))
    assert (pixel, depths[0]) == pytest.approx((complex(lens.cx, lens.cy), math.dist(eye, (0, 0.5, 0))))
    assert (higher.real, higher.imag < lens.cy + 1e-9) == (pytest.approx(lens.cx), True)
    if eye[2] >= 0:
        assert view.axes == pytest.approx(Viewpoint(looking(eye, (0, 0.5, 0)), lens).axes)


def test_a_field_with_on_in_its_name_does_not_make_a_query_slow():
    assert is_quick_query("REPLAY * MAP position_sigma AS s")
    assert not any(map(is_quick_query, ("REPLAY * WHERE On(#1)", "REPLAY * WHERE distance3(#1) < 1")))


def test_the_command_shows_and_exports_solids(state):
    text = "FABRICATE ADD box(x=0.1, width=0.05, depth=0.02), ADD cylinder(y=1, pitch=1.5707963, vx=0.5)"
    tree = CliRunner().invoke(query, [text], obj=state).output.splitlines()
    assert [line.split()[1] for line in tree[1:]] == ["box", "cylinder"]
    assert tree[1].endswith("at (0.1000, 0.0000, 0.0100)  0.0500 x 0.0500 x 0.0200  0 deg  imagined")
    assert "pitch 90 deg  moving (0.5000, 0.0000, 0.0000)/s" in tree[2]
    lines = CliRunner().invoke(export, ["-", "REPLAY FROM perceived"], obj=state).output.splitlines()
    assert [line.count('"solid":{"shape"') for line in lines] == [12, 13]
