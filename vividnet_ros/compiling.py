"""Compiles functions with Numba when they are first needed, and caches the machine code on disk.

A compiled function may use the functions and constants of its own folder and the folders below it, since a change to
any file there renews its cache. Numba itself is imported only at the first call, which spares the other processes its
memory.
"""

import fcntl
import hashlib
import logging
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from vividnet_ros import deadline

# Any function.
F = TypeVar("F", bound=Callable[..., Any])

# Division by zero gives infinity, as in NumPy, and sums may be reordered so that loops use vector instructions.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}
# A first call that takes longer than this many seconds is compiling, and not just loading the cache.
_NOTICE_AFTER_S = 4.0

# The functions that Numba does not know of yet: each one's name in its module, its Python code, and whether it
# allocates.
_unregistered: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []


def subroutine(function: F) -> F:
    """Lets compiled functions call this one, which must not allocate arrays. From Python it stays a plain function.

    Without allocation Numba counts no references, which would otherwise take most of a small function's time.
    """
    _unregistered.append((function, function, False))
    return function


def compiled(function: F) -> F:
    """Compiles a function at its first call from Python. Other threads run while it does.

    The time that this takes does not count towards a deadline. Calls with other types of argument compile it again.
    """
    ready: list[Callable[..., Any]] = []

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if not ready:
            with deadline.paused():
                ready.append(_dispatcher(function, arguments))
        return ready[0](*arguments)

    _unregistered.append((call, function, True))
    return cast(F, call)


def _always(code: Callable[..., Any]) -> Callable[..., Any]:
    """Returns Numba's chooser of an implementation, which chooses this code for any types of argument."""
    return lambda *arguments, **named: code


def _dispatcher(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """Loads the function's machine code for these arguments from the cache, or else compiles it."""
    source = Path(function.__code__.co_filename)
    notice = threading.Timer(
        _NOTICE_AFTER_S,
        logging.getLogger("vividnet_ros").warning,
        ["compiling for this machine, which happens once and can take a minute"],
    )
    notice.daemon = True
    # Nodes that start together wait for the first one's result, and do not all compile it.
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        import numba
        from numba.extending import overload

        while _unregistered:
            name, code, allocates = _unregistered.pop()
            overload(name, jit_options={"_nrt": allocates, **_OPTIONS}, strict=False)(_always(code))
        # Numba names a cache after its function, and by itself sees changes only in that function's own file.
        texts = [path.read_bytes() for path in (Path(__file__), *sorted(source.parent.rglob("*.py")))]
        digest = hashlib.sha256(b"".join((numba.__version__.encode(), *texts))).hexdigest()
        function.__qualname__ = f"{function.__name__}_{digest[:12]}"
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            logging.getLogger("vividnet_ros").warning("no folder can hold compiled code. Set NUMBA_CACHE_DIR to one")
        types = tuple(map(numba.typeof, arguments))
        notice.start()
        try:
            dispatcher.compile(types)
        except (EOFError, UnpicklingError):
            # The cache is damaged, and this empties it.
            dispatcher.recompile()
            dispatcher.compile(types)
        except OSError as error:
            logging.getLogger("vividnet_ros").warning(f"the compiled code could not be cached: {error}")
        finally:
            notice.cancel()
        return dispatcher
