"""Tests that an interrupted training run of the U-Net or the relation model resumes exactly."""

from itertools import islice

import numpy as np
import pytest

from vividnet_ros import VividNetError
from vividnet_ros.capsules.training import train as encoder
from vividnet_ros.physics.planar.networks import train as relations


@pytest.mark.parametrize("trainer", [encoder, relations])
def test_a_resumed_run_ends_on_the_same_weights(trainer, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_SAVE_EVERY", 2)
    list(trainer.train(tmp_path / "whole.npz", 5))
    list(islice(trainer.train(tmp_path / "broken.npz", 5), 3))
    early = dict(np.load(tmp_path / "broken.npz"))
    assert [step for step, _ in trainer.train(tmp_path / "broken.npz", 5)] == [3, 4, 5]
    whole, resumed = np.load(tmp_path / "whole.npz"), np.load(tmp_path / "broken.npz")
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole.files)
    assert not all(np.array_equal(whole[name], early[name]) for name in whole.files)
    with pytest.raises(VividNetError, match="seed 0"):
        list(trainer.train(tmp_path / "broken.npz", 5, seed=1))
