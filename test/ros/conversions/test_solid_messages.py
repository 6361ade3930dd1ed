"""Tests that messages carry solids whole, and that a program of the first release still finds their footprints."""

import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from helpers.table_of_solids import varied_scene
from rclpy.serialization import deserialize_message, serialize_message

from vividnet_ros import Instance, VividNetError
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.planar import geometry


def sent(scene):
    message = scenes.to_observation(scene)
    return deserialize_message(serialize_message(message), type(message))


def read_as_the_first_release_did(message):
    """Returns the fields that the converter of 0.1.0 reads, by its rules. It knows no `extras`."""
    position, turn = message.pose.position, message.pose.orientation
    heading = 2 * math.atan2(turn.z, turn.w)
    angle = message.angle if math.isclose(math.cos(message.angle - heading), 1, rel_tol=1e-15) else heading
    item = Instance(
        message.symbol, x=position.x, y=position.y, angle=angle, width=message.size.x, height=message.size.y
    )
    if message.symbol == "blob":
        local = (np.array(message.outline).view(complex) - item.centre) * np.exp(-1j * angle)
        item = replace(item, contour=tuple(local.real / item.width + 1j * local.imag / item.height))
    return item


def test_solids_and_the_lens_survive_serialisation():
    scene = varied_scene()
    turned = [item.moved(item.centre, 3 * math.tau + 1) for item in scene.objects]
    whole = Instance("pair", 1000, 50, x=0.3, angle=0.2, parts=scene.objects[:2], solid=scene.objects[5].solid)
    scene = replace(scene, objects=(*scene.objects, *turned, whole))
    back = scenes.from_observation(sent(scene))
    for got, item in zip(back.objects, scene.objects, strict=True):
        assert got.contour == pytest.approx(item.contour, abs=1e-14)
        assert replace(got, contour=item.contour) == item
    assert astuple(back.camera) == pytest.approx(astuple(scene.camera))
    assert back.lens == scene.lens


def test_a_solid_fills_the_message_s_own_fields():
    scene = varied_scene()
    for message, solid in zip(sent(scene).instances, (item.solid for item in scene.objects), strict=True):
        assert scenes.numbers_of(message.pose.position, message.pose.orientation) == (solid.position, solid.orientation)
        assert (message.size.z, message.twist.linear.z) == (solid.size[2], solid.velocity[2])
        assert (message.twist.angular.x, tuple(message.size_sigma)) == (solid.angular_velocity[0], solid.size_sigma)
        assert (tuple(message.pose_sigma), tuple(message.twist_sigma)) == (solid.pose_sigma, solid.twist_sigma)
    extras = {extra.key: extra.value for extra in sent(scene).instances[0].extras}
    assert extras == {"look": "", "solid_shape": "box"}
    assert [(extra.key, extra.value) for extra in sent(scene).extras] == [("lens", "640 480 570.0 570.0 319.5 239.5")]


def test_the_first_release_reads_the_footprint_of_upright_and_tilted_solids():
    scene = varied_scene()
    for message, item in zip(sent(scene).instances, scene.objects, strict=True):
        old = read_as_the_first_release_did(message)
        assert (old.symbol, old.angle) == (item.symbol, item.angle)
        assert geometry.outline(old) == pytest.approx(geometry.outline(item), abs=1e-12)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("solid_shape", "cone", "shape is 'cone'"),
        ("solid_vertices", "0 0", "a multiple of 3 finite numbers"),
        ("solid_vertices", "", "from 4 to 48"),
        ("footprint_x", "left", "footprint_x in a message's extras must hold 1 finite number"),
        ("lens", "640 480 nan 1 1 1", "must hold 6 finite numbers"),
        ("lens", "640 480 0 1 1 1", "positive size and focal lengths"),
    ],
)
def test_bad_extras_are_refused_with_the_cause(key, value, cause):
    message = sent(varied_scene())
    next(extra for extra in (*message.instances[3].extras, *message.extras) if extra.key == key).value = value
    with pytest.raises(VividNetError, match=cause):
        scenes.from_observation(message)
