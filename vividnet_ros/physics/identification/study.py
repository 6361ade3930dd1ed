"""The report on an attempt to learn the physics."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Study:
    """The outcome of one attempt to learn the physics.

    `revision` is that of the model now in use, and `frames` is how many frames were studied. The errors are typical
    distances between prediction and truth on held-out motion, for the old model and the new, or 0 if they were not
    tested.
    """

    revision: int
    frames: int
    message: str
    adopted: bool = False
    old_error: float = 0.0
    new_error: float = 0.0
