"""Tests that a height finds its symbol, with or without the punctuation in the name."""

import pytest
from helpers.tilted_camera import camera, shot, thing

from vividnet_ros import VividNet
from vividnet_ros.perception.camera import calibration_file


@pytest.mark.parametrize("name", ["M3.5 box", "m3 5 box"])
def test_a_height_applies_under_either_spelling(tmp_path, name):
    calibration_file.save(placement := camera(0.12 + 0.09j, yaw=0.4), tmp_path / "eye.json")
    picture = shot([thing("square", 0.25, 0.25, 0.07)], placement)
    with VividNet(tmp_path / "state", calibration=tmp_path / "eye.json") as system:
        system.teach(picture, "this is an M3.5 box")
    with VividNet(tmp_path / "state", calibration=tmp_path / "eye.json", heights={name: 0.002}) as system:
        (found,) = system.see(picture).objects
    assert (found.symbol, found.attributes["depth"]) == ("m3.5 box", pytest.approx(0.002))
