"""Says which pixels of a depth camera's own picture show each footprint."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.perception.depth.point_grid import pixel_rays
from vividnet_ros.scene.model import Instance, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array

# Where there is no depth, a ray is tested against an upright thing at this many heights.
_LEVELS = 12
# A point may lie this many times the least height outside the thing that it belongs to.
_SLACK = 1.5
# A prism counts as farther from a point by this share of its height, which decides between those that both hold it.
_CARRIER_LEAD = 0.02


@dataclass(frozen=True, eq=False)
class FootprintMasks:
    """The `PictureMasks` of the default profile. `leaves` are the frame's primitives, in metres.

    Each primitive is taken to be an upright prism, and a pixel belongs to the one that its point is nearest to.
    """

    view: DepthView
    leaves: Sequence[Instance]

    def of(self, instance: Instance) -> Array:
        """Returns a boolean array of the picture's size. It is empty for what was not seen in this frame."""
        tracks = {leaf.track for leaf in instance.leaves()}
        mask = np.array([False, *(leaf.track in tracks for leaf in self.leaves)])[self._owners]
        for mark in (leaf for leaf in instance.leaves() if leaf.is_mark and leaf.sighting is Sighting.MEASURED):
            item = self.view.to_scene.inverse.instance(mark)
            top = mark.attributes.get("depth", 0.0)
            window = self._window(item, top)
            mask[window] |= geometry.surface_distance(item, self._places_at(window, top)) < 0
        return mask

    @cached_property
    def _owners(self) -> Array:
        """The number of the primitive that each pixel shows, from 1, or 0."""
        view, shape = self.view, self.view.picture.shape[:2]
        owners, nearest = np.zeros(shape, np.uint16), np.full(shape, np.inf, np.float32)
        for number, leaf in sorted(enumerate(self.leaves, 1), key=lambda entry: entry[1].layer):
            if leaf.sighting is Sighting.MEASURED and not leaf.is_mark:
                item, top = view.to_scene.inverse.instance(leaf), leaf.attributes.get("depth", 0.0)
                window = self._window(item, top)
                if nearest[window].size:
                    gaps = self._gaps(item, top, window)
                    wins = np.isfinite(gaps) & (gaps <= nearest[window])
                    owners[window][wins], nearest[window][wins] = number, gaps[wins]
        return owners

    def _gaps(self, item: Instance, top: float, window: tuple[slice, slice]) -> Array:
        """Returns how far each pixel's point is from the prism, in metres, or infinity if it cannot be of it."""
        view, scale = self.view, self.view.to_scene.scale
        pixels = np.arange(window[1].start, window[1].stop) + 1j * np.arange(window[0].start, window[0].stop)[:, None]
        least, gaps = float(view.least_height(view.depth_of(item.centre))), np.full(pixels.shape, np.inf)
        places, heights = (pixels, gaps * np.nan) if view.depth is None else view.seen_at(pixels)
        read, shown = ~np.isnan(heights), view.shown(pixels)
        if not top:
            on_table = shown & (np.nan_to_num(heights) < least)
            return np.where(on_table & (geometry.surface_distance(item, self._places_at(window, 0.0)) < 0), least, gaps)
        if read.any():
            places, heights = places[read], heights[read]
            aside, over = scale * geometry.outer_distance(item, places), heights - top
            apart = np.hypot(aside.clip(0), over.clip(0))
            # A low point is of the thing's foot only if it is nearer to the side than to the table.
            off_table = (heights > least) | (heights > np.abs(aside))
            # A point within two prisms is of the lower one, which carries the other.
            gaps[read] = np.where((apart < _SLACK * least) & off_table, apart + _CARRIER_LEAD * top, np.inf)
        if (unread := shown & ~read).any():
            levels = np.linspace(0, top, _LEVELS)
            inside = [geometry.surface_distance(item, self._places_at(window, level)[unread]) < 0 for level in levels]
            # The ray that meets a thing highest up meets it first.
            gaps[unread] = np.where(inside, -levels[:, None], np.inf).min(axis=0)
        return gaps

    def _window(self, item: Instance, top: float) -> tuple[slice, slice]:
        """Returns the rows and the columns of the picture that a prism may cover."""
        outline = item.centre + 1.2 * (geometry.outline(item) - item.centre)
        pixels = np.append(*(self.view.frame_pixels(outline, level) for level in (0.0, 1.1 * top)))
        rows, columns = (
            slice(*np.clip((part.min() - 2, part.max() + 3), 0, limit).astype(int).tolist())
            for part, limit in zip((pixels.imag, pixels.real), self.view.picture.shape, strict=False)
        )
        return rows, columns

    def _places_at(self, window: tuple[slice, slice], level: float) -> Array:
        """Returns where each pixel's ray has come down to this height."""
        matrix, offset = self.view.from_camera()
        x, y, up = np.moveaxis(pixel_rays(self.view.placement.lens)[window] @ matrix.T, -1, 0)
        return self.view.nadir + (x + 1j * y) * (offset[2] - level) / np.maximum(-up, 1e-6)
