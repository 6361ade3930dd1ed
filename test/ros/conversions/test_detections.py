"""Tests reading `Detection2DArray`, from objects that have that message's fields."""

from types import SimpleNamespace as Fields

from vividnet_ros.perception.segmenting.detections import Box
from vividnet_ros.ros.conversions.detections import from_detections


def detection(*classes):
    bbox = Fields(center=Fields(position=Fields(x=50.0, y=40.0), theta=0.5), size_x=20.0, size_y=10.0)
    return Fields(bbox=bbox, results=[Fields(hypothesis=Fields(class_id=name, score=p)) for name, p in classes])


def test_each_box_takes_its_likeliest_class():
    message = Fields(detections=[detection(("bowl", 0.2), ("Cup", 0.7)), detection(), detection(("41", 87.0))])
    expected = [("cup", 0.7), ("object", 1.0), ("41", 1.0)]
    assert from_detections(message) == [Box(name, (40, 35, 60, 45), p, angle=0.5) for name, p in expected]
