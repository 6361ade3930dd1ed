"""Runs the pretrained models' work, beside the frame loop or within it, and passes on the crops that they describe."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.appearance.look import key_of
from vividnet_ros.capsules.appearance.models.loading import Models
from vividnet_ros.capsules.appearance.redescription import described_again
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError

if TYPE_CHECKING:
    from vividnet_ros.capsules.appearance.models.describer import Describer

Result = TypeVar("Result")


class Job(Generic[Result]):
    """Work that was submitted. If nothing refers to it any more, as when its episode has ended, it is not started."""

    def __init__(self, future: "Future[Result]") -> None:
        self.future = future

    def __del__(self) -> None:
        self.future.cancel()


class SlowLook:
    """The one worker that all cameras share. `on_crop` is given the key and the WebP of each crop that is described.

    While `live` is set, a job runs on a thread and its frame goes on without it. Otherwise the frame waits for it.
    """

    def __init__(
        self, models: Models, on_crop: Callable[[str, bytes], None] = lambda key, webp: None, live: bool = False
    ) -> None:
        self.models, self.live, self._on_crop = models, live, on_crop
        self._worker = ThreadPoolExecutor(1, "slow_look")
        # The last network that was given, with its lessons as the describer sees them, and the looks made for that.
        self._networks: tuple[CapsuleNetwork, CapsuleNetwork] | None = None
        self._renewed: dict[str, str] = {}

    @cached_property
    def describer(self) -> "Describer | None":
        """The describer, or None if the models are off or cannot be had. Solids are then read by geometry alone."""
        try:
            if self.models.are_off:
                return None
            self.models.sam()
            return self.models.describer()
        except VividNetError as error:
            logging.getLogger("vividnet_ros").warning(f"solids are not recognised by their looks, since {error}")
            return None

    def submit(self, work: Callable[[], Result]) -> Job[Result]:
        """Starts some work. Any error that it raises comes with its result."""
        if self.live:
            return Job(self._worker.submit(work))
        future: Future[Result] = Future()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        return Job(future)

    @contextmanager
    def waited_for(self) -> Iterator[None]:
        """Makes the jobs of a `with` block wait, as a still picture needs."""
        live, self.live = self.live, False
        try:
            yield
        finally:
            self.live = live

    def keep(self, look: str, crop: Crop) -> None:
        self._on_crop(key_of(look), crop.to_webp())

    def current(self, network: CapsuleNetwork) -> CapsuleNetwork:
        """Returns the network, with any look of another describer's made again from its crop."""
        if not (network.gallery and self.describer):
            return network
        if not self._networks or self._networks[0] is not network:
            knowledge = described_again(network.knowledge, self.describer, self._renewed)
            earlier = self._networks[1] if self._networks else None
            self._networks = network, network if knowledge is network.knowledge else CapsuleNetwork(knowledge, earlier)
        return self._networks[1]

    def close(self) -> None:
        """Drops the jobs that are waiting, and waits for the one that runs."""
        self._worker.shutdown(cancel_futures=True)
        self.live = False
