"""The one way in which the project compiles a function with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

# Any function.
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compiles a function at its first call, and caches the result on disk. Other threads run while it does."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
