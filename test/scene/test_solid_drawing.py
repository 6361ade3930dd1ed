"""Solids are drawn where a camera would see them: by `draw`, in masks, and over the camera's picture."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.depth_camera import LENS, PAINTS, DepthCamera, box, cylinder, looking, scene_of, sphere
from helpers.pictures import shape

from vividnet_ros import Observation, Pose, draw, mask
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.top_view import annotated, picture_of
from vividnet_ros.perception.io.frame_buffer import FrameBuffer
from vividnet_ros.scene.drawing.annotate import spotlight_solids
from vividnet_ros.scene.model import Sighting
from vividnet_ros.scene.planar.similarity import Similarity, in_picture_pixels
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.rotations import from_angles
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

WEDGE = ((-0.5, -0.5, -0.5), (0.5, -0.5, -0.5), (0.5, 0.5, -0.5), (-0.5, 0.5, -0.5), (-0.5, 0, 0.5), (0.2, 0, 0.5))
# The cylinder stands on the first box, and the last box passes through that.
SOLIDS = (
    box(0, 0.55, (0.16, 0.1, 0.06), yaw=0.4),
    cylinder(0, 0.55, 0.06, 0.09, bottom=0.06),
    sphere(-0.12, 0.45, 0.08),
    Solid("hull", (-0.14, 0.68, 0.05), from_angles(0, 0, 0.5), (0.14, 0.1, 0.1), vertices=WEDGE),
    Solid("box", (0.08, 0.52, 0.06), from_angles(0.3, 0.5, 0.2), (0.14, 0.04, 0.04)),
)
SCENE = scene_of(SOLIDS)
BARREL = replace(LENS, distortion=(-0.3, 0.1, 0, 0, 0))


def painted(picture):
    """Returns which of `PAINTS` each pixel has, however it is lit, counted from 1, or 0 for none."""
    colours = picture[..., ::-1] / np.maximum(np.linalg.norm(picture, axis=-1, keepdims=True), 1)
    likeness = colours @ (PAINTS / np.linalg.norm(PAINTS, axis=1, keepdims=True)).T
    return np.where(likeness.max(axis=-1) > 0.995, likeness.argmax(axis=-1) + 1, 0)


def inner(labels):
    """Returns the pixels that are not near the border between two labels."""
    square = np.ones((5, 5), np.uint8)
    return cv2.erode(labels, square) == cv2.dilate(labels, square)


def centre_of(pixels):
    return complex(*np.argwhere(pixels).mean(axis=0)[::-1])


@pytest.mark.parametrize(
    "pose", [None, looking((0.5, 0.9, 0.2), (0, 0.55, 0.05)), looking((0, 0.55, 0.7)), looking((0, 0.47, 0.12))]
)
def test_each_pixel_shows_the_solid_that_a_ray_meets_first(pose):
    labels = DepthCamera(pose or SCENE.camera).render(SOLIDS)[2]
    (picture,) = draw([SCENE], pose)
    assert (labels > 0).sum() > 10_000
    assert (painted(picture) != labels)[inner(labels)].sum() < 30


def test_a_box_shows_three_shades_and_a_shadow_that_leaves_it_when_it_is_lifted():
    def drawn(bottom):
        return next(draw([scene_of([box(0, 0.55, (0.1, 0.1, 0.1), yaw=0.7, bottom=bottom)])]))

    empty, standing, lifted = next(draw([scene_of([])])), drawn(0), drawn(0.15)
    shades, counts = np.unique(standing[painted(standing) == 1][:, 2], return_counts=True)
    assert np.diff(shades[counts > 1000]).min() > 15
    assert (counts > 1000).sum() == 3
    for picture, touches in ((standing, True), (lifted, False)):
        body = cv2.dilate((painted(picture) == 1).astype(np.uint8), np.ones((5, 5))) > 0
        shadow = (picture[..., 0] < 0.75 * empty[..., 0]) & ~body
        assert shadow.sum() > 500
        assert (cv2.dilate(shadow.astype(np.uint8), np.ones((3, 3))) & body).any() == touches


def test_a_flat_ring_lies_on_the_surface_behind_a_solid():
    ring = shape("circle", 0, 0.6, 0.2, stroke=0.03, colour=PAINTS[1], track=9)
    scene = scene_of([box(0, 0.5, (0.04, 0.04, 0.06))])
    scene = replace(scene, objects=(*scene.objects, ring))
    points = np.array([(-0.085, 0.6, 0), (-0.03, 0.6, 0), (0, 0.515, 0)])
    pixels = Viewpoint(scene.camera, scene.lens).project(points)[0]
    place = np.rint(pixels.imag).astype(int), np.rint(pixels.real).astype(int)
    assert painted(next(draw([scene])))[place].tolist() == [2, 0, 1]
    assert mask(scene, ring)[place].tolist() == [True, False, False]


def test_scenes_that_no_camera_saw_share_an_overview_whichever_way_z_points():
    first, moved = (Observation(scene_of(solids).objects, unit="m") for solids in (SOLIDS, SOLIDS[:1]))
    whole, alone = (painted(picture) for picture in draw([first, moved]))
    assert set(np.unique(whole)) == {0, 1, 2, 3, 4, 5}
    assert not np.concatenate((whole[[0, -1]], whole[:, [0, -1]]), axis=None).any()
    assert (alone[whole == 1] == 1).mean() > 0.97
    assert centre_of(whole == 2).imag < centre_of(whole == 1).imag - 30
    (flipped,) = draw([Observation(in_picture_pixels(SCENE).objects)])
    assert (painted(flipped) == whole).mean() > 0.995


def test_a_calibration_whose_z_points_into_the_table_gives_the_same_picture():
    pose = SCENE.camera
    below = Pose(pose.x, -pose.y, -pose.angle, -pose.z, pose.roll + math.pi, -pose.pitch)
    usual, flipped = draw([SCENE, replace(Similarity(flipped=True).scene(SCENE), camera=below)])
    solid = painted(usual) > 0
    assert np.abs(usual[solid].astype(int) - flipped[solid]).mean() < 2


def test_a_planar_pose_moves_the_camera_at_its_height_and_turns_an_overview():
    (moved,), (expected,) = (
        draw([SCENE], Pose(0.3, 0.1, 0.5)),
        draw([SCENE], replace(SCENE.camera, x=0.3, y=0.1, angle=0.5)),
    )
    assert np.array_equal(moved, expected)
    unseen = Observation(scene_of([sphere(-0.1, 0, 0.05), sphere(0.1, 0, 0.05)]).objects, unit="m")
    front, back = (painted(next(draw([unseen], pose))) for pose in (None, Pose(angle=math.pi)))
    assert centre_of(front == 1).real < 250 < 390 < centre_of(back == 1).real


def test_a_flat_scene_keeps_its_top_view_among_solids_and_from_a_pose_in_space():
    flat = Observation((shape("square", 0.1, 0.2, 0.05), shape("circle", 0.3, 0.2, 0.05)), unit="m")
    mixed = list(draw([SCENE, flat, SCENE], Pose(0, 0, 0.4, 0.5, -2.2)))
    assert np.array_equal(mixed[1], next(draw([flat], Pose(0, 0, 0.4))))
    assert np.array_equal(mixed[0], mixed[2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("eye", "at", "seen"),
    [
        ((0, 0.55, 0.03), (-0.12, 0.45, 0.04), {3}),  # inside the first box
        ((-0.12, 0.45, 0.04), (0, 0.55, 0.03), {1, 2}),  # inside the sphere
        ((0, 0.2, -0.3), (0, 0.55, 0), {1, 3, 4}),  # under the table
        ((0, 0, 0), (0, 0.55, 0), {1, 2, 3}),  # in the surface
        ((0, 0.55, 0.15), (1, 0.55, 0.15), set()),  # on the cylinder's top
        ((0, 0, 0.5), (0, -1, 1), set()),
        ((1e9, 1e9, 1e9), (0, 0, 0), set()),
    ],
)
def test_any_viewpoint_gives_a_picture(eye, at, seen):
    (picture,) = draw([SCENE], looking(eye, at))
    assert picture.shape == (480, 640, 3)
    assert seen <= set(np.unique(painted(picture)))


def test_a_large_camera_is_drawn_smaller_and_masked_at_its_own_size():
    scene = replace(SCENE, lens=SCENE.lens._make((1280, 960, 1140, 1140, 639.5, 479.5)))
    assert np.array_equal(*draw([scene, SCENE]))
    assert mask(scene, scene.objects[2]).sum() == pytest.approx(4 * mask(SCENE, SCENE.objects[2]).sum(), rel=0.01)


def test_a_mask_is_perceptions_own_or_else_rendered_from_the_camera():
    labels, (base, top, *rest) = DepthCamera().render(SOLIDS)[2], SCENE.objects
    for item in SCENE.objects:
        assert np.array_equal(mask(SCENE, item), labels == item.track)
    assert np.array_equal(mask(SCENE, replace(base, symbol="tower", parts=(base, top))), np.isin(labels, (1, 2)))
    hidden = replace(SCENE, objects=(base, replace(top, sighting=Sighting.COASTED), *rest))
    assert not mask(hidden, hidden.objects[1]).any()

    class Masks:
        def of(self, instance):
            return labels != instance.track

    assert np.array_equal(mask(replace(SCENE, picture_masks=Masks()), top), labels != 2)


def through(lens, picture):
    """Returns a pinhole camera's picture as this lens would have taken it."""
    rays = lens.rays((np.arange(640) + 1j * np.arange(480)[:, None]).ravel()).reshape(480, 640)
    x, y = (np.float32(570 * values + middle) for values, middle in ((rays.real, 319.5), (rays.imag, 239.5)))
    return cv2.remap(picture, x, y, cv2.INTER_NEAREST)


def test_the_picture_of_solids_is_the_cameras_own_without_distortion_even_if_it_looks_level():
    pose = looking((0.15, 0.2, 0.1), (0.15, 0.6, 0.1))
    (picture, _, labels), scene = DepthCamera(pose).render(SOLIDS), replace(SCENE, camera=pose)
    bent, frames = through(BARREL, picture), FrameBuffer()
    frames.add(scene, bent, BARREL)
    assert (painted(bent) != labels)[inner(labels)].sum() > 1000
    assert (painted(frames.at("", 0)) != labels)[inner(labels)].sum() < 100
    assert picture_of(scene, picture, LENS) is picture_of(scene, picture, None) is picture


def test_a_flat_scene_from_a_bare_lens_is_placed_by_its_own_camera():
    picture, flat = DepthCamera().render(SOLIDS)[0], replace(SCENE, lens=None, objects=(shape("square", 0, 0.5, 0.1),))
    for show in (picture_of, annotated):
        assert np.array_equal(show(flat, picture, LENS), show(flat, picture, Placement(LENS, flat.camera, "table")))


@pytest.mark.parametrize("lens", [LENS, BARREL])
def test_only_visible_edges_are_drawn_and_they_follow_the_lens(lens):
    solids = [box(-0.25, 0.45, (0.1, 0.05, 0.1)), box(-0.24, 0.56, (0.2, 0.05, 0.05))]
    scene, black = scene_of(solids), np.zeros((480, 640, 3), np.uint8)
    marked = cv2.dilate(annotated(scene, black, lens)[..., 1], np.ones((3, 3))) > 100

    def is_drawn(*point):
        x, y, z = (np.array([point]) - (0, 0, 0.5)).dot(DepthCamera().viewpoint.axes).T
        (pixel,) = lens.pixels(x / z, y / z)
        return marked[round(pixel.imag), round(pixel.real)]

    # The front box's near top edge and its far bottom edge, and then two places on the far box's near bottom edge.
    assert [is_drawn(-0.25, 0.425, 0.1), is_drawn(-0.25, 0.475, 0)] == [True, False]
    assert [is_drawn(-0.16, 0.535, 0), is_drawn(-0.3, 0.535, 0)] == [True, False]


def test_a_solids_caption_is_its_shape():
    scene, black = scene_of(SOLIDS[2:3]), np.zeros((480, 640, 3), np.uint8)
    plain, shaped, footprint = (
        annotated(replace(scene, objects=(replace(scene.objects[0], label=label),)), black, None)
        for label in ("", "sphere", "circle")
    )
    assert np.array_equal(plain, shaped)
    assert not np.array_equal(plain, footprint)


def test_a_spotlight_dims_all_but_the_visible_part_of_its_objects():
    picture, _, labels = DepthCamera().render(SOLIDS)
    marked = spotlight_solids(picture, SCENE, SCENE.objects[:1])
    assert (marked == picture).all(axis=-1)[inner(labels) & (labels == 1)].mean() > 0.85
    assert (marked == picture // 3).all(axis=-1)[inner(labels) & (labels != 1)].mean() > 0.999


def test_a_sequence_gives_the_same_pictures_as_its_scenes_do_alone():
    moved = scene_of([*SOLIDS[:2], sphere(-0.05, 0.42, 0.08), *SOLIDS[3:]])
    scenes = [SCENE, moved, replace(moved, camera=looking((0.2, 0, 0.4))), scene_of(SOLIDS, PAINTS[::-1], view=())]
    for scene, picture in zip(scenes, list(draw(scenes)), strict=True):
        assert np.array_equal(picture, next(draw([scene])))
