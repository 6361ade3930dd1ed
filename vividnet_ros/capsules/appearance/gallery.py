"""The views of all appearance routes in one table, against which a look is matched by its nearest neighbour."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.appearance.look import MATCH, LookTable, activation, key_of, similarity
from vividnet_ros.capsules.appearance.route import AppearanceRoute, is_known_by_look
from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.scene.model import Instance

# The matches that are remembered. A track keeps its look for many frames, and is then named at no cost.
_CACHED_MATCHES = 1024
# A counter-example wins if it is the very same view as an example, which rounding may make this much less similar.
_TIE = 1e-5
# The more views a symbol has, the nearer one of them comes to anything by chance. So a match must be closer by this
# much for each doubling of their number, up to so many views.
_PER_DOUBLING, _ENOUGH_VIEWS = 0.011, 8


class Match(NamedTuple):
    """One symbol's nearest `view` to a look, which belongs to `route`."""

    route: AppearanceRoute
    view: Instance
    similarity: float

    @property
    def symbol(self) -> str:
        return self.route.lesson.symbol


class Gallery:
    """The views of some routes, whose ids are in `lessons`. The `denials` say what a look is not."""

    def __init__(self, routes: Sequence[AppearanceRoute], denials: Sequence[Lesson] = ()) -> None:
        self._views = [(route, view) for route in routes for view in route.views]
        self.table = LookTable([view.look for _, view in self._views])
        self.symbol_ids = np.array([route.lesson.symbol_id for route, _ in self._views], int)
        denied = [(view.look, lesson.denies) for lesson in denials for view in (*lesson.parts, *lesson.views)]
        self._denials = LookTable([look for look, _ in denied])
        self._denied_ids = np.array([number for _, number in denied], int)
        numbers, counts = np.unique(self.symbol_ids, return_counts=True)
        self._needed = dict(
            zip(numbers.tolist(), MATCH + _PER_DOUBLING * np.log2(counts.clip(1, _ENOUGH_VIEWS)), strict=True)
        )
        self.lessons = {route.lesson.id for route in routes}
        self.nearest = lru_cache(_CACHED_MATCHES)(self._nearest)

    def __bool__(self) -> bool:
        return bool(self._views)

    def match(self, look: str) -> Match | None:
        """Returns the view that a look is recognised by, or None if it is unknown."""
        return next(
            (
                found
                for found in self.nearest(look)[:1]
                if found.similarity >= self._needed[found.route.lesson.symbol_id]
            ),
            None,
        )

    def recognised(self, leaf: Instance) -> Instance | None:
        """Returns the composite that a primitive is by its look, or None if it has none or is unknown."""
        if not (leaf.look and self.match(leaf.look)):
            return None
        best, *rivals = self.nearest(leaf.look)
        item = best.route.instance(leaf, activation(best.similarity))
        if rivals and (p := activation(rivals[0].similarity)):
            return replace(item, runner_up=rivals[0].symbol, runner_up_p=p)
        return item

    def matched_crop(self, item: Instance) -> bytes | None:
        """Returns the crop of the view that named a composite, as WebP, or None if no view with a crop did."""
        views = [
            (route, view) for route, view in self._views if route.lesson.id == item.route and is_known_by_look(item)
        ]
        if not views:
            return None
        route, view = max(views, key=lambda pair: similarity(pair[1].look, item.parts[0].look))
        return base64.b64decode(route.lesson.crops.get(key_of(view.look), "")) or None

    def denies(self, look: str, symbol_id: int) -> bool:
        """Returns whether the look is like a counter-example of the symbol, and more so than like any of its views."""
        own = self.table.similarities(look)[self.symbol_ids == symbol_id].max(initial=MATCH)
        return bool((self._denials.similarities(look)[self._denied_ids == symbol_id] >= own - _TIE).any())

    def _nearest(self, look: str) -> tuple[Match, ...]:
        """Returns the nearest view of each of the two nearest symbols that no counter-example rules out."""
        likeness, found = self.table.similarities(look), list[Match]()
        while len(found) < 2 and likeness.max(initial=0) > 0:
            best = int(likeness.argmax())
            if not (len(self._denied_ids) and self.denies(look, self.symbol_ids[best])):
                found.append(Match(*self._views[best], float(likeness[best])))
            likeness[self.symbol_ids == self.symbol_ids[best]] = 0
        return tuple(found)
