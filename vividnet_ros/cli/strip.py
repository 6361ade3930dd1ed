"""The demo's picture: seen, parsed, predicted, and what then happened."""

from collections.abc import Sequence

import cv2
import numpy as np

from vividnet_ros.scene import geometry
from vividnet_ros.scene.annotate import annotate, caption, trace
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.render import draw

_PREDICTED, _WHITE = (255, 120, 255), (255, 255, 255)
_PANEL = (480, 360)


def strip(seen: Array, parsed: Observation, future: Sequence[Observation], outcome: Array) -> Array:
    predicted, outcome = next(draw(future[-1:])), outcome.copy()
    for path in zip(*(step.objects for step in future), strict=True):
        trace(predicted, np.array([item.centre for item in path]), _PREDICTED, closed=False)
    for leaf in future[-1].leaves():
        trace(outcome, geometry.outline(leaf), _PREDICTED)
    ahead = f"{future[-1].time - parsed.time:.1f} s"
    panels = {
        "1. Seen": seen,
        "2. Parsed, after one answer": annotate(seen, parsed.objects),
        f"3. Predicted {ahead} ahead": predicted,
        "4. What happened (prediction outlined)": outcome,
    }
    shrunk = []
    for title, picture in panels.items():
        shrunk.append(cv2.resize(picture, _PANEL, interpolation=cv2.INTER_AREA))
        caption(shrunk[-1], title, 10 + 34j, _WHITE, 0.65)
    return np.hstack([np.pad(panel, ((0, 0), (2, 2), (0, 0)), constant_values=255) for panel in shrunk])
