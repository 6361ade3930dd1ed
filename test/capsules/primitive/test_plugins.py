"""Tests primitives that other packages add through the entry point."""

import math

import numpy as np
import pytest
from helpers import ROOT
from helpers.pictures import BLUE, GREEN, TEE, blob, nearest, photo, shape

from vividnet_ros import Instance, Observation, SignedDistanceShape, VividNet, VividNetError, draw
from vividnet_ros.capsules.primitive import plugin_readings, plugins
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.expressions.relations import touching
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.scene.model import FIRST_ADDED_ID
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB

EXAMPLE = ROOT / "examples/hexagon"
# A package of the tests' own: a shape with no symmetry, and a printed primitive that is no network.
OTHERS = """
import numpy as np
from helpers.pictures import TEE
from vividnet_ros import Reading, SignedDistanceShape
from vividnet_ros.scene.planar.polygons import signed_distance

SHAPE = SignedDistanceShape("tee", lambda points: signed_distance(TEE / 50, points))
RING = np.exp(1j * np.arange(12) * np.pi / 6)

class Pips:
    printed = True

    def specimens(self):
        return [Reading("pip", RING, symmetry=0)]

    def read(self, patches):
        dark = (patch.sample(np.array([[patch.instance.centre]])).max() < 40 for patch in patches)
        return [Reading("pip", patch.instance.centre + 6 * RING, symmetry=0, value=1) if pip else None
                for patch, pip in zip(patches, dark)]

PIPS, LOUD, MUTE = Pips(), Pips(), Pips()
LOUD.read = lambda patches: [
    Reading("pip", patch.edge, colour=patch.sample(patch.edge).max(axis=0)) for patch in patches
]
MUTE.read = lambda patches: []
TWIN = SignedDistanceShape("circle", lambda points: abs(points) - 1)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package's metadata on the path, as pip does."""

    def installed(*points):
        (folder := tmp_path / "site/plugged-1.dist-info").mkdir(parents=True, exist_ok=True)
        (folder / "METADATA").write_text("Name: plugged\nVersion: 1\n")
        (folder / "entry_points.txt").write_text("\n".join((f"[{plugins.GROUP}]", *points)))
        (folder.parent / "others.py").write_text(OTHERS)
        for path in (folder.parent, EXAMPLE):
            monkeypatch.syspath_prepend(path)
        plugins.installed.cache_clear()

    yield installed
    plugins.installed.cache_clear()


def nut(x, y, radius=30.0, angle=0.0, **rest):
    return blob(radius * np.exp(1j * (np.arange(6) + 0.5) * np.pi / 3 + 1j * angle).astype(complex), **rest).moved(
        complex(x, y)
    )


def test_the_example_declares_its_entry_point():
    assert f'entry-points."{plugins.GROUP}"]\nhexagon = "hexagon:HEXAGON"' in (EXAMPLE / "pyproject.toml").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_added_shapes_win_their_own_outlines_and_no_others(install, system, seed):
    install("hexagon = hexagon:HEXAGON", "tee = others:SHAPE")
    rng = np.random.default_rng(seed)
    radius, angle, turn = rng.uniform(22, 60), rng.uniform(-0.5, 0.5), rng.uniform(-3, 3)
    tee = blob(TEE, colour=GREEN)
    others = [shape("circle", 330, 110, 2 * radius), shape("square", 520, 110, 70), shape("triangle", 120, 350, 80)]
    scene = system.see(photo([nut(120, 110, radius, angle), tee.moved(400 + 340j, turn), *others]))
    assert sorted(item.symbol for item in scene.objects) == ["circle", "hexagon", "square", "tee", "triangle"]
    found = nearest(scene.objects, 120 + 110j)
    assert (found.x, found.y, found.height) == pytest.approx((120, 110, 2 * radius), abs=0.8)
    assert (found.angle, found.symmetry) == (pytest.approx(angle, abs=0.02), 6)
    assert geometry.wrapped(nearest(scene.objects, 400 + 340j).angle - turn) == pytest.approx(0, abs=0.02)


def test_an_added_shape_is_tracked_imagined_and_taught_and_outlives_its_plug_in(install, tmp_path):
    install("hexagon = hexagon:HEXAGON")
    with VividNet(tmp_path / "state") as robot:
        for frame in range(10):
            (last,) = robot.watch(photo([nut(100 + 6 * frame, 200, 30, 0.15 * frame)]), frame / 30).objects
        assert (last.symbol, last.angle, last.spin) == (
            "hexagon",
            pytest.approx(1.35, abs=0.02),
            pytest.approx(4.5, 0.1),
        )
        ahead = robot.query("PREDICT FROM (FABRICATE FROM latest ADD hexagon(x=300, y=200, width=50)) FOR 1s")
        assert len(ahead.contacts) >= 1
        assert ahead.observations[0].objects[1].height == pytest.approx(50 / math.cos(math.pi / 6), rel=0.01)
        robot.teach(photo([nut(200, 200), shape("square", 275, 200, 90, 24, colour=BLUE)]), "this is a bolt")
        assert (
            robot.see(photo([nut(300, 100, 30, math.pi / 2), shape("square", 300, 175, 24, 90, colour=BLUE)]))
            .objects[0]
            .symbol
            == "bolt"
        )
        with pytest.raises(VividNetError, match="'hexagon' is a plug-in's symbol"):
            robot.teach(photo([shape("circle", 99, 99)]), "call it a hexagon")
    install()
    with VividNet(tmp_path / "state") as robot:
        (picture,) = draw(robot.query("REPLAY").observations)
        assert picture[200, 154, 2] > 200
        assert "hexagon" in robot.knowledge.graph()
        assert robot.query("REPLAY * FROM perceived WHERE symbol = 'hexagon' MAP count() AS n").rows == [{"n": 10}]


def test_a_remembered_added_shape_keeps_its_outline_in_a_message(install, system):
    from vividnet_ros.ros.conversions import scenes

    install("hexagon = hexagon:HEXAGON")
    system.watch(photo([nut(154, 200, 30, 1.35)]), 0)
    (sent,) = scenes.from_observation(scenes.to_observation(system.query("REPLAY").observations[0])).objects
    assert polygons.area(geometry.outline(sent)) == pytest.approx(1.5 * 3**0.5 * 900, rel=0.04)


def test_a_printed_plug_in_reads_marks(install, system):
    install("pips = others:PIPS")
    system.watch(
        photo(
            [shape("square", 100, 99, 60), shape("square", 300, 99, 60), shape("circle", 300, 99, 12, colour=(0, 0, 0))]
        ),
        0,
    )
    (row,) = system.query("REPLAY pip MAP round(x) AS x, value AS pips").rows
    assert (row["x"], row["pips"]) == (300, 1)


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        ("gone = nowhere:SHAPE", "the plug-in gone = nowhere:SHAPE cannot be used: No module named"),
        ("ring = others:RING", "it must be an object with"),
        ("twin = others:TWIN", "'circle' is in use"),
        ("loud = others:LOUD", "reads 'pip' failed: red of pip is .* outside the limits of 0 and 1"),
        ("mute = others:MUTE", "reads 'pip' failed: it gave 0 readings for 1 patches"),
    ],
)
def test_a_broken_plug_in_is_named(install, system, point, cause):
    install(point)
    with pytest.raises(VividNetError, match=cause):
        system.see(photo([shape("circle", 99, 99)]))


def test_an_unbounded_distance_field_is_refused():
    with pytest.raises(VividNetError, match="negative in one piece, within 2 of the origin"):
        SignedDistanceShape("wall", lambda points: points.real)


def test_a_pointed_shape_touches_with_its_tip():
    wedge = BLOB.around(Instance("wedge", FIRST_ADDED_ID), np.array([0, 120 - 10j, 120 + 10j]), 0.0)
    table = Rows.of(Observation((wedge, shape("circle", -4.9, 0, 10)))).table
    assert touching(table, np.array([0]), np.array([1])).all()


def test_a_patch_samples_any_number_of_points():
    picture = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    points = (np.arange(200) + 1j * np.arange(200)[:, None]).ravel()
    assert (plugin_readings._sampler(FramePyramid(picture))(points) == picture.reshape(-1, 3)).all()
