"""The markers hold what RViz needs in order to draw them rightly and without a warning."""

from dataclasses import replace

import pytest
from helpers.pictures import shape
from visualization_msgs.msg import Marker

from vividnet_ros import Observation
from vividnet_ros.ros.conversions.displays import to_markers


def markers_of(*items, pixel=0.001):
    return to_markers(Observation(items, unit="m", resolution=pixel, frame_id="table")).markers


@pytest.mark.parametrize("pixel", [0.0002, 0.01])
@pytest.mark.parametrize(("name", "text"), [("space probe", "space probe"), ("café crème", "cafe creme"), ("船", "?")])
def test_a_name_is_in_ascii_with_spaces_that_suit_its_height(name, text, pixel):
    named = replace(shape("square", 0.1, 0.2, 0.05), label=name)
    (marker,) = [marker for marker in markers_of(named, pixel=pixel) if marker.type == Marker.TEXT_VIEW_FACING]
    assert marker.text == text
    assert 0.2 < marker.scale.x / marker.scale.z < 0.8


def test_every_marker_has_its_own_id_a_frame_and_the_sizes_that_its_type_needs():
    needed = {Marker.CUBE: "xyz", Marker.CYLINDER: "xyz", Marker.LINE_STRIP: "x", Marker.ARROW: "xy"}
    needed[Marker.TEXT_VIEW_FACING] = "xz"
    markers = markers_of(*(shape(symbol, 0.1, 0.2, 0.05, vx=1.0) for symbol in ("square", "circle", "triangle")))
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers)
    assert {marker.type for marker in markers[1:]} == needed.keys()
    for marker in markers[1:]:
        assert all(getattr(marker.scale, axis) > 0 for axis in needed[marker.type])
        assert (marker.header.frame_id, marker.color.a) == ("table", 1)
