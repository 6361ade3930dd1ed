"""Made-up looks with known similarities, for tests that need no model."""

import numpy as np

from vividnet_ros import Instance
from vividnet_ros.capsules.appearance.look import COLOUR_BINS, FEATURES, encoded
from vividnet_ros.scene.planar.shapes import BLOB

OUTLINE = np.array([-30 - 20j, 30 - 20j, 40 + 10j, 20j, -30 + 20j])


def look(kind, turn=0.0, size=0.0, tag="test"):
    """Two looks of one kind are as similar as the cosine of their difference in `turn`. Other kinds are unlike."""
    rng = np.random.default_rng(kind)
    bases = (np.linalg.qr(rng.normal(size=(count, 2)))[0] for count in (FEATURES, COLOUR_BINS))
    return encoded(tag, *(basis @ [np.cos(turn), np.sin(turn)] for basis in bases), size)


def thing(kind, turn=0.0, x=320.0, y=240.0, track=1, **fields):
    colour = {"red": 0.8, "green": 0.3, "blue": 0.2, "stroke": 0.0}
    item = Instance(BLOB.symbol, BLOB.symbol_id, track, attributes=colour, look=look(kind, turn, **fields))
    return BLOB.around(item, OUTLINE + complex(x, y))
