"""The solids' decoders agree with each other, and a solid stays on its footprint through every transform."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vividnet_ros.scene.codec import instance_from_json, instance_to_json
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.solid import SOLID_SHAPES, Solid
from vividnet_ros.scene.spatial import shapes
from vividnet_ros.scene.spatial.footprint import heights_of, with_solid
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of, quaternion_of


def random_solid(shape, rng, tilted=True):
    size, points = rng.uniform(0.03, 0.2, 3), rng.normal(size=(20, 3))
    size[: {"cylinder": 2, "sphere": 3}.get(shape, 0)] = size[0]
    vertices = (points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5
    return Solid(
        shape,
        tuple(rng.uniform(0.3, 0.6, 3).tolist()),
        from_angles(*(rng.uniform(-3, 3, 3) * (tilted, tilted, 1))),
        tuple(size.tolist()),
        tuple(rng.normal(size=3).tolist()),
        tuple(rng.normal(size=3).tolist()),
        vertices=tuple(map(tuple, vertices.tolist())) if shape == "hull" else (),
    )


def test_rotations_agree_with_scipy():
    for angles in np.random.default_rng(0).uniform(-3.2, 3.2, (100, 3)):
        expected = Rotation.from_euler("xyz", angles).as_matrix()
        assert matrix_of(from_angles(*angles)) == pytest.approx(expected)
        assert matrix_of(quaternion_of(expected)) == pytest.approx(expected)


@pytest.mark.parametrize("shape", SOLID_SHAPES)
def test_the_mesh_the_rays_and_the_extents_lie_on_the_distance_field(shape):
    rng = np.random.default_rng(1)
    for _ in range(10):
        solid, origin = random_solid(shape, rng), rng.uniform(1, 2, 3)
        vertices, triangles = shapes.mesh_of(solid)
        assert np.abs(shapes.signed_distance(solid, vertices[triangles])).max() < 1e-9
        a, b, c = vertices[triangles.T]
        assert ((np.cross(b - a, c - a) * (a - vertices.mean(axis=0))).sum(axis=1) > -1e-12).all()
        directions = solid.position + rng.normal(0, 0.05, (200, 3)) - origin
        entries, normals = shapes.ray_entries(solid, origin, directions)
        hit = np.isfinite(entries)
        points = origin + entries[hit, None] * directions[hit]
        assert hit.any()
        assert shapes.signed_distance(solid, points + 1e-6 * normals[hit]) == pytest.approx(1e-6, rel=1e-3)
        assert (
            shapes.signed_distance(solid, origin + np.linspace(0.8, 1.2, 99)[:, None, None] * directions[~hit]).min()
            > 0
        )
        along = vertices @ (direction := origin / np.linalg.norm(origin))
        assert shapes.extent_along(solid, direction) == pytest.approx((along.min(), along.max()), abs=1e-3)


@pytest.mark.parametrize("tilted", [False, True])
@pytest.mark.parametrize("shape", SOLID_SHAPES)
def test_a_solid_stays_on_its_footprint(shape, tilted):
    rng = np.random.default_rng(2)
    item = with_solid(Instance(""), random_solid(shape, rng, tilted))
    flip = Similarity(3 - 2j, 0.7, 40.0, flipped=True)
    for changed in (item, item.moved(1 + 2j, 2.5, 1.5).moving(0.3j, 2.0), flip.instance(item)):
        gaps = geometry.outer_distance(changed, shapes.vertices_of(changed.solid)[:, :2] @ [1, 1j])
        assert abs(gaps.max()) < 0.01 * max(changed.solid.size)
        bottom, top = heights_of(changed.solid)
        assert bottom > 0
        assert top - bottom == pytest.approx(changed.attributes["depth"])
        again = with_solid(changed, changed.solid)
        assert (again.velocity, again.spin) == pytest.approx(
            (changed.velocity, changed.spin), abs=0.02 * item.size * 40
        )
    back = flip.inverse.instance(flip.instance(item)).solid
    assert shapes.vertices_of(back) == pytest.approx(shapes.vertices_of(item.solid))
    assert instance_from_json(json.loads(json.dumps(instance_to_json(item)))) == item
    assert instance_to_json(replace(item, solid=None))["solid"] is None
