"""Limits the rate at which a camera's frames are read."""


class Throttle:
    """Lets through at most `rate` frames a second, measured by their stamps. A rate of 0 lets all through."""

    def __init__(self, rate: float = 0.0) -> None:
        self.rate, self._due_ns = rate, 0

    def admits(self, stamp_ns: int) -> bool:
        """Returns whether to read the frame with this stamp, and if so counts it."""
        period = round(1e9 / max(self.rate, 1e-9)) if self.rate else 0
        early = self._due_ns - stamp_ns
        # A tenth of a period is allowed for jitter. A stamp more than a period early means that the clock was reset.
        if 0.1 * period < early <= 1.1 * period:
            return False
        self._due_ns = (self._due_ns if abs(early) < period else stamp_ns) + period
        return True
