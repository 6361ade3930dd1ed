"""The `Segmenter` for colour alone, which cuts out and describes each thing in the wanted part of a picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.capsules.appearance.models.loading import Models
from vividnet_ros.perception.segmenting.everyday.background import (
    Background,
    find_background,
    is_background,
    plain_cells,
)
from vividnet_ros.perception.segmenting.everyday.covering import cover
from vividnet_ros.perception.segmenting.everyday.edges import Edges
from vividnet_ros.perception.segmenting.everyday.proposals import (
    MIN_CELLS,
    Prompter,
    Proposal,
    as_cells,
    box_of,
    box_overlap,
    overlap,
    widened,
)
from vividnet_ros.perception.segmenting.everyday.resemblance import resembling
from vividnet_ros.perception.segmenting.everyday.selection import MIN_QUALITY, SAME_MASK, disjoint, merit, objects_among
from vividnet_ros.scene.planar.polygons import Array

if TYPE_CHECKING:
    from vividnet_ros.capsules.appearance.models.describer import Describer
    from vividnet_ros.capsules.appearance.models.sam import Sam

# The stated limit on the objects that one look gives. The best are kept.
MAX_OBJECTS = 40
# A mask is believed if this share of its outline lies on colour edges.
_MIN_AGREEMENT = 0.5
# A mask fills a teaching box if its own box overlaps that this well, this share of its outline lies on edges, and less
# than this share on the picture's border.
_MIN_FILL, _MIN_BOXED_AGREEMENT, _MAX_BOXED_BORDER = 0.3, 0.65, 0.6
# A thing lies in a box from this share of it on.
_IN_BOX = 0.8
# A mask belongs to the look if this share of it is wanted.
_MIN_WANTED = 0.25
# A thing is on the surface if this share of it is within the surface's outline. It may stand up beyond the far edge.
_MIN_ON_SURFACE = 0.3
# A mask at the picture's border is an arm if this share of it has changed.
_MIN_CHANGED = 0.8
# Among recognised masks that overlap, the similarity counts with this much for the logarithm of the area, so that a
# whole beats its half.
_AREA_SIMILARITY = 0.02
# A mask is outdone by one of the same symbol whose score is higher by this much. It is then dropped if it touches that
# one, of which it is a piece, or if only the search for known objects found it.
_OUTDONE = 0.03
# The edge of a background is left alone for this many cells. Further in, a patch that is not plain may be an object.
_BACKGROUND_RIM = 2


class LookRequest(NamedTuple):
    """What a look is asked to read.

    `wanted` marks what has changed, or is None for the whole picture. `blind` marks what is never read, and `surface`
    where a calibration says that things lie. Those three may have any size. With a `box`, only the object that fills
    it is read. `metres` gives the length of a mask of the picture's size, or 0 if that is not known.
    """

    picture: Array
    gallery: Gallery
    metres: Callable[[Array], float] = lambda mask: 0.0
    wanted: Array | None = None
    blind: Array | None = None
    surface: Array | None = None
    box: Sequence[float] | None = None


@dataclass(frozen=True, eq=False)
class Thing:
    """An object's `mask` in the picture, and the share of its outline that lies on edges."""

    mask: Array
    agreement: float
    crop: Crop
    look: str
    at_border: bool


@dataclass(frozen=True)
class Things:
    """What a look found. `arms` are the masks of what reaches in from beyond the picture."""

    things: list[Thing]
    arms: list[Array]
    background: Background
    truncated: bool = False


class SamSegmenter:
    """Loads SAM and the describer, or raises an error that says how to get them."""

    def __init__(self, models: Models) -> None:
        self._sam, self._describer = models.sam(), models.describer()

    def segment(self, request: LookRequest, expected: Sequence[Array], earlier: Things | None) -> Things:
        """See `Segmenter.segment`. `expected` are the masks of the tracks that are to be looked at again."""
        look = _Look(self._sam, self._describer, request, expected)
        return look.at_table(earlier) if request.box is None else look.at_box()


class _Look:
    """The steps of one look. Its masks are in SAM's cells."""

    def __init__(self, sam: "Sam", describer: "Describer", request: LookRequest, expected: Sequence[Array]) -> None:
        self._describer, self._request, shape = describer, request, sam.cells_for(*request.picture.shape[:2])
        self._nothing, self._edges = np.zeros(shape, bool), Edges(request.picture, shape)
        self._blind = self._nothing if request.blind is None else as_cells(request.blind, shape)
        self._wanted = ~self._nothing if request.wanted is None else widened(as_cells(request.wanted, shape))
        self._prompter = Prompter(sam, request.picture, self._wanted if self._wanted.any() else None)
        self._tracks = [cells for cells in (as_cells(mask, shape) for mask in expected) if cells.any()]
        self._things, self._judged = dict[Proposal, Thing](), dict[Proposal, bool]()
        self._searched: set[Proposal] = set()

    def at_box(self) -> Things:
        """Finds the one object that fills the box. If none does, it finds those that lie in it, or under its middle."""
        (low, high), size = (
            np.sort(np.array(self._request.box).reshape(2, 2), axis=0),
            self._request.picture.shape[1::-1],
        )
        pixels = np.array([low, high + 1]).clip(0, size)
        box, everywhere = (
            (pixels / size * self._prompter.shape[::-1]).ravel(),
            Background(self._nothing, ~self._nothing),
        )
        if not (box[2:] > box[:2]).all():
            return Things([], [], everywhere)
        if filling := [proposal for proposal in self._prompter.in_boxes([box])[0] if self._fills(proposal, box)]:
            self._describe([max(filling, key=lambda proposal: proposal.quality + box_overlap(proposal.box, box))])
            return Things(list(self._things.values()), [], everywhere)
        (left, top), (right, bottom), seen = *pixels.astype(int), self.at_table(None)
        inside = [t for t in seen.things if t.mask[top:bottom, left:right].sum() > _IN_BOX * t.mask.sum()]
        return replace(
            seen, things=inside or [t for t in seen.things if t.mask[(top + bottom) // 2, (left + right) // 2]]
        )

    def _fills(self, proposal: Proposal, box: Array) -> bool:
        """Returns whether a mask is an object that fills a box, and not the table in it."""
        fills = box_overlap(proposal.box, box) > _MIN_FILL and proposal.border_share < _MAX_BOXED_BORDER
        return fills and self._edges.agreement(proposal) > _MIN_BOXED_AGREEMENT

    def at_table(self, earlier: Things | None) -> Things:
        request, prompter, is_whole = self._request, self._prompter, self._request.wanted is None
        if is_whole:
            background = find_background(prompter, self._edges, self._blind)
        else:
            background = earlier.background if earlier else Background(self._nothing, ~self._nothing)
        if request.surface is not None:
            background = background._replace(surface=as_cells(request.surface, prompter.shape))
        if is_whole:
            self._wanted = ~background.bare | _patches_on(background.bare, self._edges)
        self._wanted &= ~self._blind
        prompter.in_boxes(list(map(box_of, self._tracks)))
        cover(prompter, self._wanted & background.surface)
        ranked = self._candidates(background.surface)
        objects = objects_among(ranked, prompter.votes, list(map(self._is_tracked, ranked)))
        # A known object may be one that the selection has cut into its parts.
        wholes = disjoint(ranked, self._nothing) if request.gallery else []
        wholes = [whole for whole in wholes if all(overlap(whole.cells, p.cells) < SAME_MASK for p in objects)]
        self._describe([*objects[:MAX_OBJECTS], *wholes[:MAX_OBJECTS]])
        if is_whole and request.gallery:
            self._search_for_known()
        known = self._recognised()
        unknown = disjoint([p for p in objects if p in self._things], self._cells_of(known))
        before = [as_cells(arm, prompter.shape) for arm in earlier.arms] if earlier else []
        # In a look at the whole picture nothing shows what is new, so an arm is only where one was before.
        arms = self._arms(
            known, unknown, widened(np.any([self._nothing, *before], axis=0), 3) if is_whole else self._wanted
        )
        things = _without_overlaps([self._things[p] for p in (*known, *unknown) if p not in arms][:MAX_OBJECTS])
        return Things(
            things, [p.at_size(*request.picture.shape[:2]) for p in arms], background, len(objects) > MAX_OBJECTS
        )

    def _candidates(self, surface: Array) -> list[Proposal]:
        """Returns the proposals that may be objects on the surface, by merit."""
        good = (p for p in self._prompter.proposals if p.quality > MIN_QUALITY and self._may_be_object(p))
        return sorted((p for p in good if surface[p.cells].mean() > _MIN_ON_SURFACE), key=merit, reverse=True)

    def _may_be_object(self, proposal: Proposal) -> bool:
        if proposal not in self._judged:
            wanted = self._wanted[proposal.cells].mean() > _MIN_WANTED and self._blind[proposal.cells].mean() < 0.5
            self._judged[proposal] = bool(
                wanted and not is_background(proposal) and self._edges.agreement(proposal) > _MIN_AGREEMENT
            )
        return self._judged[proposal]

    def _is_tracked(self, proposal: Proposal) -> bool:
        return any(overlap(proposal.cells, cells) > SAME_MASK for cells in self._tracks)

    def _cells_of(self, proposals: Sequence[Proposal]) -> Array:
        return np.any([self._nothing, *(proposal.cells for proposal in proposals)], axis=0)

    def _describe(self, proposals: Sequence[Proposal]) -> None:
        picture = self._request.picture
        sized = ((p, p.at_size(*picture.shape[:2])) for p in dict.fromkeys(proposals) if p not in self._things)
        masks = {proposal: mask for proposal, mask in sized if mask.any()}
        crops = [Crop.of(picture, mask) for mask in masks.values()]
        looks = self._describer.looks(crops, list(map(self._request.metres, masks.values())))
        for (proposal, mask), crop, look in zip(masks.items(), crops, looks, strict=True):
            self._things[proposal] = Thing(mask, self._edges.agreement(proposal), crop, look, proposal.border_share > 0)

    def _search_for_known(self) -> None:
        """Describes what resembles a lesson, outside the objects that have been recognised."""
        left = self._wanted & ~widened(self._cells_of(self._recognised()), 2)
        if cv2.erode(left.view(np.uint8), None).sum() > MIN_CELLS:
            more = resembling(self._prompter, self._describer, self._request.gallery, self._request.picture, left)
            self._searched = {p for p in more if p not in self._things}
            self._describe(list(filter(self._may_be_object, more)))

    def _recognised(self) -> list[Proposal]:
        """Returns the proposals that are known objects, and do not overlap a likelier one."""
        matches = {proposal: self._request.gallery.match(thing.look) for proposal, thing in self._things.items()}
        scores = {p: match.similarity + _AREA_SIMILARITY * math.log(p.area) for p, match in matches.items() if match}
        found = disjoint(sorted(scores, key=scores.__getitem__, reverse=True), self._nothing)
        symbols = {proposal: match.symbol for proposal, match in matches.items() if match}

        def is_outdone(proposal: Proposal) -> bool:
            better = [p for p in found if symbols[p] == symbols[proposal] and scores[p] > scores[proposal] + _OUTDONE]
            return bool(
                better and (proposal in self._searched or widened(self._cells_of(better), 2)[proposal.cells].any())
            )

        return [proposal for proposal in found if not is_outdone(proposal)]

    def _arms(self, known: Sequence[Proposal], unknown: Sequence[Proposal], changed: Array) -> list[Proposal]:
        """Returns the new masks that reach in over the picture's border, and the new unknown ones that touch those."""
        new = [p for p in unknown if changed[p.cells].mean() > _MIN_WANTED and not self._is_tracked(p)]
        at_border = (p for p in self._prompter.proposals if p.border_share and p.quality > MIN_QUALITY)
        sleeves = sorted((p for p in at_border if changed[p.cells].mean() > _MIN_CHANGED), key=merit, reverse=True)
        arms = [p for p in new if p.border_share] + disjoint(sleeves, self._cells_of([*known, *unknown]))
        while more := [p for p in new if p not in arms and widened(self._cells_of(arms), 2)[p.cells].any()]:
            arms += more
        return arms


def _patches_on(bare: Array, edges: Edges) -> Array:
    """Marks what SAM took in with a background, although it is outlined by edges."""
    inside = cv2.erode(bare.view(np.uint8), None, iterations=_BACKGROUND_RIM).view(bool)
    return cv2.morphologyEx((inside & ~plain_cells(edges)).view(np.uint8), cv2.MORPH_CLOSE, None, iterations=2).view(
        bool
    )


def _without_overlaps(things: Sequence[Thing]) -> list[Thing]:
    """Gives each pixel to the smallest thing that claims it, which lies in front or on top."""
    found, taken = {}, np.zeros_like(things[0].mask) if things else np.zeros(0, bool)
    for thing in sorted(things, key=lambda thing: np.count_nonzero(thing.mask)):
        found[thing] = replace(thing, mask=thing.mask & ~taken)
        taken |= thing.mask
    return [found[thing] for thing in things if found[thing].mask.any()]
