"""What each track went through: whether it moved, what struck it, and what passed through it (6.3)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vividnet_ros.physics.estimation.motion_windows import JOLT, nearness
from vividnet_ros.physics.model import proximity
from vividnet_ros.physics.model.bodies import kind_rows
from vividnet_ros.physics.model.physics_model import BodyKind, PhysicsModel
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar.polygons import Array

# Sizes that vary by more than this share, frame after frame, are an elastic body's.
_ELASTIC = 0.06
_LEAST_PASSES = 2


@dataclass
class TrackHistory:
    """One track of one clip. Its poses are of the frames that it was measured in, and `blows` are the directions
    in which other things struck it. `company` lists those that stayed by it throughout."""

    clip: Clip
    column: int
    kind: int
    blows: list[complex] = field(default_factory=list)
    passers: list["TrackHistory"] = field(default_factory=list)
    grouper: list["TrackHistory"] = field(default_factory=list)
    met: list[tuple["TrackHistory", int]] = field(
        default_factory=list
    )  # Who came near and left, and the nearest frame.

    @property
    def leaf(self) -> Instance:
        return self.clip.leaves[self.column]

    @property
    def frames(self) -> Array:
        return self.clip.measured[:, self.column]

    @property
    def tolerance(self) -> float:
        """How far it may seem to stray while it stays in place."""
        return max(4 * float(np.median(self.clip.noise[self.frames, self.column])), 0.015 * self.leaf.size)

    def strays(self) -> Array:
        """How far its outline is from where it usually is, in each frame."""
        centres, angles = self.clip.centres[self.frames, self.column], self.clip.angles[self.frames, self.column]
        turned = np.abs(angles - np.median(angles)) * self.leaf.size / 4 * (self.leaf.symmetry > 0)
        return np.abs(centres - complex(np.median(centres.real), np.median(centres.imag))) + turned

    @property
    def still(self) -> bool:
        return bool(np.quantile(self.strays(), 0.95) < self.tolerance)


def runs_of(flags: Array) -> Iterator[tuple[int, int]]:
    """The first frame of each run of true flags, and the frame after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def histories_in(clip: Clip, model: PhysicsModel) -> list[TrackHistory]:
    """Those of the tracks that are of a known kind."""
    ids = [0, *(kind.id for kind in model.kinds)]
    lives = [TrackHistory(clip, column, ids[row]) for column, row in enumerate(kind_rows(model, clip.leaves))]
    (gaps, near), depths, jolts = nearness(clip), proximity.stacking_depths(clip.leaves), _jolts(clip)
    for a, b in np.argwhere(np.triu(near.any(axis=0))).tolist():
        both = clip.measured[:, a] & clip.measured[:, b]
        sizes = min(lives[a].leaf.size, lives[b].leaf.size)
        if both.sum() > 1 and np.mean(gaps[both, a, b] < 0.3 * sizes) > 0.95:
            lives[a].grouper.append(lives[b])
            continue
        for first, end in runs_of(near[:, a, b]):
            nearest = first + int(gaps[first:end, a, b].argmin())
            lives[a].met.append((lives[b], nearest))
            if gaps[nearest, a, b] < -2 * depths[a, b]:
                if both[:first].any() or both[end:].any():
                    lives[a].passers.append(lives[b])
                    lives[b].passers.append(lives[a])
                continue
            frames = np.arange(max(nearest - 1, 0), min(nearest + 2, len(both)))
            # A jolt tells of this pair only if the one that jolted was near nothing else.
            clean = [jolts[frames, side].sum() * (near[frames, side].sum(axis=1).max() == 1) for side in (a, b)]
            if blow := clean[0] - clean[1]:
                lives[a].blows.append(blow / abs(blow))
                lives[b].blows.append(-blow / abs(blow))
    return [life for life in lives if life.kind]


def _jolts(clip: Clip) -> Array:
    """(frames, primitives): sudden changes of velocity, over and above any steady one, and else 0."""
    spans, jolts = np.diff(clip.times)[:, None], np.zeros(clip.centres.shape, complex)
    bends = np.diff(np.diff(clip.centres, axis=0) / spans, axis=0) * np.median(spans)
    noise = np.maximum.reduce([clip.noise[:-2], clip.noise[1:-1], clip.noise[2:]])
    for column, (bend, sigma) in enumerate(zip(bends.T, noise.T, strict=True)):
        if (known := np.isfinite(sigma)).any():
            extra = np.nan_to_num(bend) - complex(np.median(bend[known].real), np.median(bend[known].imag))
            usual = np.maximum(sigma, np.median(np.abs(extra[known])) / 2)
            jolts[1:-1, column] = extra * (np.abs(extra) > JOLT * usual)
    return jolts


def with_evidence(kinds: Sequence[BodyKind], lives: Sequence[TrackHistory]) -> tuple[BodyKind, ...]:
    """The kinds with what these lives show of them. One that they show less of than was known stays as it was."""
    own = {kind.id: [life for life in lives if life.kind == kind.id] for kind in kinds}
    impacts = {number: sum(len(life.blows) for life in group) for number, group in own.items()}
    moving = {number: sum(int(life.frames.sum()) for life in group if not life.still) for number, group in own.items()}

    def updated(kind: BodyKind) -> BodyKind:
        group, rank = own[kind.id], (impacts[kind.id], moving[kind.id])
        # Of two that pass through each other, the one to blame is that which has collided, or else moved, less.
        passes = sum(rank <= (impacts.get(o.kind, 0), moving.get(o.kind, 0)) for life in group for o in life.passers)
        frames = sum(int(life.frames.sum()) for life in group)
        if not (impacts[kind.id] or passes) and (kind.impacts or kind.passes or frames < kind.frames):
            return kind
        return replace(
            kind,
            solid=passes < _LEAST_PASSES or passes <= impacts[kind.id],
            stretch=_stretch(group),
            frames=frames,
            moving=moving[kind.id],
            impacts=impacts[kind.id],
            passes=passes,
        )

    return tuple(map(updated, kinds))


def _stretch(lives: Sequence[TrackHistory]) -> float:
    """The share by which sizes varied (6.4), if they did for a fair part of the tracks."""
    ranges = []
    for life in lives:
        noise = life.clip.noise[:, life.column]
        clear = (noise < 1.5 * noise.min()) & np.isfinite(life.clip.values[:, life.column, 3])
        low, middle, high = np.quantile(life.clip.values[clear, life.column, 3], (0.1, 0.5, 0.9))
        ranges.append((high - low) / middle if high - low > life.tolerance else 0.0)
    stretch = float(np.quantile(ranges, 0.7)) if ranges else 0.0
    return stretch if stretch > _ELASTIC else 0.0
