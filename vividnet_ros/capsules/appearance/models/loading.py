"""Finds the pretrained models' files, on their publisher's hub or in a user's folder, and loads each model once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from vividnet_ros.compute import chosen_device
from vividnet_ros.errors import VividNetError

# These import torch and transformers, which only the objects profile needs.
if TYPE_CHECKING:
    from vividnet_ros.capsules.appearance.models.describer import Describer
    from vividnet_ros.capsules.appearance.models.sam import Sam

# The environment variable that stands in for an empty `models` setting.
MODELS_VARIABLE = "VIVIDNET_MODELS"
# The setting that turns the models off.
NO_MODELS = "none"
# The only files that are fetched. Neither holds code, and the weights are not pickled.
CONFIG, WEIGHTS = FILES = ("config.json", "model.safetensors")


class Published(NamedTuple):
    """A model's name on the Hugging Face hub, and the commit that is used."""

    name: str
    revision: str

    @property
    def folder(self) -> str:
        return self.name.partition("/")[2]


SAM = Published("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
DINO = Published("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")


class Models:
    """The models of one `models` setting: a folder, `NO_MODELS`, or empty for the hub. Each is loaded at first use."""

    def __init__(self, setting: str | Path | None = None, device: str = "") -> None:
        """With no `device`, they run on CUDA if it is available."""
        self._setting, self._device = str(setting or os.environ.get(MODELS_VARIABLE, "")), device or "auto"

    @property
    def are_off(self) -> bool:
        return self._setting == NO_MODELS

    def sam(self) -> "Sam":
        """Returns SAM, or raises an error that says how to get it."""
        return _sam(self._folder(SAM), chosen_device(self._device))

    def describer(self) -> "Describer":
        """Returns the describer, or raises an error that says how to get its model."""
        return _describer(self._folder(DINO), chosen_device(self._device))

    def _folder(self, model: Published) -> Path:
        if self.are_off:
            raise VividNetError(f"without depth, the objects profile needs its models, but models is {NO_MODELS!r}")
        if not find_spec("transformers"):
            raise VividNetError('recognising objects needs an extra. In the checkout, run: pip install ".[objects]"')
        if not self._setting:
            return _downloaded(model)
        folder = Path(self._setting).expanduser() / model.folder
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise VividNetError(f"{folder / missing[0]} does not exist. {_how_to_get(self._setting)}")
        return folder


def _how_to_get(folder: str) -> str:
    commands = "".join(
        f"\n  hf download {model.name} {' '.join(FILES)} --revision {model.revision} "
        f"--local-dir {folder}/{model.folder}"
        for model in (SAM, DINO)
    )
    return (
        f"Get the models on a machine with a network, and give their folder as --models or {MODELS_VARIABLE}:{commands}"
    )


@cache
def _downloaded(model: Published) -> Path:
    """Returns the model's folder in the hub's cache. A file that is there already needs no network."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(model.name, name, revision=model.revision) for name in FILES]
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise VividNetError(f"{model.name} could not be downloaded ({cause}). {_how_to_get('models')}") from error
    return Path(paths[0]).parent


@contextmanager
def _quietly() -> Iterator[None]:
    """Hides the report that SAM's video weights are not used, and the bar of a load that takes no time."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _loaded(architecture: Any, folder: Path, device: str) -> Any:
    try:
        with _quietly():
            model, report = architecture.from_pretrained(folder, use_safetensors=True, output_loading_info=True)
    except Exception as error:
        raise VividNetError(f"{folder} does not hold a model that can be loaded: {error!s:.200}") from error
    if report["missing_keys"]:
        raise VividNetError(f"{folder} holds another model than its name says. {_how_to_get('models')}")
    return model.float().eval().to(device)


@cache
def _sam(folder: Path, device: str) -> "Sam":
    from transformers import Sam2Model

    from vividnet_ros.capsules.appearance.models.sam import Sam

    return Sam(_loaded(Sam2Model, folder, device))


@cache
def _describer(folder: Path, device: str) -> "Describer":
    from transformers import Dinov2Model

    from vividnet_ros.capsules.appearance.models.describer import Describer

    return Describer(_loaded(Dinov2Model, folder, device))
