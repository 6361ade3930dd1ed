"""The right to record into a state folder, which a later `VividNet` in the same process may take over."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.system.state import claim

# For each state folder, the claim in this process that was last used to record there.
_HOLDERS: "WeakValueDictionary[Path, RecordingClaim]" = WeakValueDictionary()


class RecordingClaim:
    """Locks a folder's memory when it is first `held`, and takes the lock from an earlier claim if need be.

    That is what a notebook's cell means when it is run again. `finish` is called before the lock is released.
    """

    def __init__(self, folder: Path, finish: Callable[[], None]) -> None:
        self._folder, self._finish = folder, finish
        self._release, self._busy = ExitStack(), threading.RLock()
        self._has_begun = self._is_replaced = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps the claim for one frame. Raises an error if another process or a later claim has the folder."""
        with self._busy:
            if self._is_replaced:
                raise VividNetError(
                    f"a later VividNet has taken over the memory in {self._folder}. Use that one", Status.BUSY
                )
            if not self._has_begun:
                if earlier := _HOLDERS.pop(self._folder.resolve(), None):
                    earlier.release(is_replaced=True)
                self._release.enter_context(claim(self._folder, "memory"))
                self._release.callback(self._finish_quietly)
                _HOLDERS[self._folder.resolve()], self._has_begun = self, True
            yield

    def release(self, is_replaced: bool = False) -> None:
        """Ends the recording, if it has begun, once any frame that is under way has been stored."""
        with self._busy:
            self._release.close()
            self._is_replaced |= is_replaced

    def _finish_quietly(self) -> None:
        # A fault of the disk has been reported with some frame already, and must not hide the error that is on its way.
        with suppress(VividNetError):
            self._finish()
