"""Tests that memory keeps solids and the lens, in the tail and in blocks."""

import json
import math
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest
from helpers import FIRST_RELEASE
from helpers.depth_camera import box, cylinder, scene_of, sphere
from helpers.pictures import HOUSE
from helpers.table_of_solids import CUBE, WEDGE, hull, random_solid, varied_scene

from vividnet_ros import Instance, Observation, VividNetError
from vividnet_ros.memory.storage import retention, tail_codec
from vividnet_ros.memory.storage.block_codec import Block, BlockLocation, pack
from vividnet_ros.memory.storage.reader import MemoryRange
from vividnet_ros.memory.storage.schema import MIGRATIONS
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.solid_columns import numbers_of
from vividnet_ros.scene.spatial.footprint import is_upright
from vividnet_ros.scene.vocabulary import Vocabulary


def header_of(packed):
    return json.loads(zlib.decompress(packed[4 : 4 + int.from_bytes(packed[:4], "little")]))


def mixed_scene():
    scene = varied_scene(id=1, timeline=1, episode=1)
    first, second, *rest = scene.objects
    whole = Instance("pair", 1000, 50, parts=(first, second), solid=first.solid)
    return replace(scene, objects=(Instance("circle", track=60), whole, *rest))


def test_the_tail_and_an_imagined_block_keep_solids_exactly():
    scene = mixed_scene()
    assert tail_codec.read(tail_codec.write(scene), "it") == scene
    block = Block(pack([scene, replace(scene, id=2, lens=None)]), BlockLocation(1, 1, 1), Vocabulary(), "")
    block.check()
    assert [block.observation(0), block.observation(1)] == [scene, replace(scene, id=2, lens=None)]


def test_a_perceived_block_rounds_solids_far_below_a_camera_s_noise():
    scene = varied_scene()
    back = Block(pack([scene], rounded=True), BlockLocation(), Vocabulary(), "").observation(0)
    assert back.lens == scene.lens
    for got, item in zip(back.objects, scene.objects, strict=True):
        check_instance(got)
        assert (got.solid.shape, is_upright(got.solid)) == (item.solid.shape, is_upright(item.solid))
        assert (*got.solid.position, *got.solid.size) == pytest.approx(
            (*item.solid.position, *item.solid.size), abs=1e-5
        )
        assert got.solid.orientation == pytest.approx(item.solid.orientation, abs=2e-4)
        assert math.hypot(*got.solid.orientation) == pytest.approx(1, abs=1e-15)
        assert numbers_of(got.solid) == pytest.approx(numbers_of(item.solid), abs=1e-3)
        assert np.ravel(got.solid.vertices) == pytest.approx(np.ravel(item.solid.vertices), abs=5e-5)


def test_a_block_stores_repeated_vertices_once_and_nothing_of_solids_for_a_flat_scene():
    scene = scene_of([random_solid(np.random.default_rng(0), "hull")])
    one, many = (header_of(pack([scene] * count, rounded=True))["columns"]["solid_vertices"] for count in (1, 300))
    assert many[1] - many[0] == one[1] - one[0] < 200
    flat = Observation(HOUSE)
    assert not [name for name in header_of(pack([flat]))["columns"] if "solid" in name or name == "lens"]
    assert "solids" not in tail_codec.write(flat)


def test_the_first_release_s_memory_takes_solids_and_is_then_refused_by_earlier_versions(tmp_path, monkeypatch):
    shutil.copyfile(FIRST_RELEASE / "state/memory.sqlite", tmp_path / "memory.sqlite")

    def frames(store, **bounds):
        with store.reading() as reader:
            return [table.observation(frame) for table, frame in reader.frames(MemoryRange(**bounds))]

    store, scene = Store(tmp_path), scene_of([hull(0, 0.5)], source="depth", picture_masks=object())
    old = frames(store)
    for n in range(302):
        assert store.record(replace(scene, sequence=n, stamp_ns=n * 10**8)).picture_masks is None
    store.close()
    store = Store(tmp_path)
    new = frames(store, source="depth")
    assert [len(frame.objects) for frame in frames(store)[: len(old)]] == [len(frame.objects) for frame in old]
    assert (len(new), new[-1].objects, new[0].lens) == (302, scene.objects, scene.lens)
    # Thinning packs the frames again.
    with store._database.writing():
        retention._thin(store._database, new[299].id, 1.0)
    thinned = frames(store, source="depth")
    assert (len(thinned), thinned[0]) == (33, new[0])
    assert thinned[0].objects[0].solid.vertices == WEDGE
    store.close()
    monkeypatch.setattr("vividnet_ros.memory.storage.database.MIGRATIONS", {3: MIGRATIONS[3]})
    with pytest.raises(VividNetError, match=f"has format {max(MIGRATIONS)}"):
        Store(tmp_path)


@pytest.mark.parametrize(
    ("solid", "changes", "cause"),
    [
        (box(0, 0, CUBE), {"shape": "cone"}, "shape is 'cone'"),
        (box(0, 0, CUBE), {"position": (0, 0, math.nan)}, "position of box is nan"),
        (box(0, 0, CUBE), {"position": (0, 0)}, "has 2 numbers, but needs 3"),
        (box(0, 0, CUBE), {"velocity": (math.inf, 0, 0)}, "velocity of box is inf"),
        (box(0, 0, CUBE), {"orientation": (0, 0, 0, 0)}, "quaternion of length 1"),
        (box(0, 0, CUBE), {"size": (1, 0, 1)}, "size of box is 0"),
        (box(0, 0, CUBE), {"size_sigma": (0, -1, 0)}, "size_sigma of box is -1"),
        (box(0, 0, CUBE), {"vertices": WEDGE}, "only a hull has vertices"),
        (cylinder(0, 0, 1, 2), {"size": (1, 1.1, 2)}, "sides 1 x 1.1 of cylinder must be equal"),
        (sphere(0, 0, 1), {"size": (1, 1, 2)}, "must be equal"),
        (hull(0, 0), {"vertices": WEDGE[:3]}, "from 4 to 48 in number, but are 3"),
        (hull(0, 0), {"vertices": WEDGE * 9}, "but are 54"),
        (hull(0, 0), {"vertices": (*WEDGE[:3], (0.5, 0.5, -0.5))}, "must enclose a volume"),
        (hull(0, 0), {"vertices": (*WEDGE, (0, 0, math.nan))}, "between -0.5 and 0.5"),
        (hull(0, 0), {"vertices": (*WEDGE, (0, 0))}, "an x, a y and a z"),
    ],
)
def test_a_solid_that_is_not_valid_is_refused_with_the_cause(solid, changes, cause):
    check_instance(item := scene_of([solid]).objects[0])
    with pytest.raises(VividNetError, match=cause):
        check_instance(replace(item, solid=replace(solid, **changes)))
