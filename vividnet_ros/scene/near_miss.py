"""Near misses: things that would be a taught object, but for some faults that are in plain view."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

# The kinds of fault, which are also the fields of a `NearMiss` that list them.
FAULT_KINDS = ("missing", "misplaced", "extra", "chipped")


@dataclass(frozen=True)
class Fault:
    """One faulty part, with its `size`. `x` and `y` are those of the part, of its empty place, or of its chip.

    `track` is 0 for a missing part. `expected` is where a misplaced one should be.
    """

    symbol: str
    x: float
    y: float
    size: float
    track: int = 0
    expected: tuple[float, float] | None = None


@dataclass(frozen=True)
class NearMiss:
    """What would be a `symbol` at `x` and `y`. `tracks` are the objects that make it up, the largest first."""

    symbol: str
    tracks: tuple[int, ...]
    x: float
    y: float
    missing: tuple[Fault, ...] = ()
    misplaced: tuple[Fault, ...] = ()
    extra: tuple[Fault, ...] = ()
    chipped: tuple[Fault, ...] = ()

    def faults(self) -> Iterator[tuple[str, Fault]]:
        """Yields each fault with its kind."""
        return ((kind, fault) for kind in FAULT_KINDS for fault in getattr(self, kind))

    def __str__(self) -> str:
        return ", ".join(f"{kind} {fault.symbol} at ({fault.x:.4g}, {fault.y:.4g})" for kind, fault in self.faults())


def near_misses_to_json(near_misses: Iterable[NearMiss]) -> list[dict[str, Any]]:
    """Returns the near misses as JSON data."""

    def listed(fault: Fault) -> dict[str, Any]:
        return asdict(fault) | {"expected": fault.expected and list(fault.expected)}

    return [
        {"symbol": each.symbol, "tracks": list(each.tracks), "x": each.x, "y": each.y}
        | {kind: list(map(listed, getattr(each, kind))) for kind in FAULT_KINDS}
        for each in near_misses
    ]


def near_misses_from_json(data: Iterable[dict[str, Any]]) -> tuple[NearMiss, ...]:
    """Reads what `near_misses_to_json` wrote."""

    def faults(listed: Iterable[dict[str, Any]]) -> tuple[Fault, ...]:
        return tuple(replace(Fault(**one), expected=tuple(one["expected"] or ()) or None) for one in listed)

    return tuple(
        NearMiss(each["symbol"], tuple(each["tracks"]), each["x"], each["y"], *(faults(each[k]) for k in FAULT_KINDS))
        for each in data
    )
