"""A camera's top rate."""


class Throttle:
    """Lets through at most `rate` frames in a second of their stamps, or with 0 all."""

    def __init__(self, rate: float = 0.0) -> None:
        self.rate, self._due_ns = rate, 0

    def admits(self, stamp_ns: int) -> bool:
        period = round(1e9 / max(self.rate, 1e-9)) if self.rate else 0
        early = self._due_ns - stamp_ns
        # Stamps jitter, and one that is more than a period early has been turned back.
        if 0.1 * period < early <= 1.1 * period:
            return False
        self._due_ns = (self._due_ns if abs(early) < period else stamp_ns) + period
        return True
