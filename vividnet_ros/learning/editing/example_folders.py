"""A user's examples for a primitive: a subfolder of pictures for each class, or IDX files."""

import gzip
import math
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from vividnet_ros.capsules.marks.dataset import Examples, spared
from vividnet_ros.capsules.marks.ink import Ink, ink_on
from vividnet_ros.capsules.marks.weights import MOST_CLASSES
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.io.sources import PICTURE_SUFFIXES, counting_order, read_picture
from vividnet_ros.scene.planar.polygons import Array

MOST_PICTURES, MOST_IDX_BYTES = 500_000, 1 << 30
_MOST_ON_THE_RIM, _MOST_INK, _MOST_FAINT = 0.2, 0.65, 0.01
_MARGIN = ((0, 0), (1, 1), (1, 1))
_IDX_IMAGES = re.compile(r".*images[-._]idx3[-._]ubyte(\.gz)?")
# What file managers and archivers leave among pictures.
_LITTER = frozenset({"thumbs.db", "desktop.ini", "__macosx"})


def ink_in(picture: Array) -> Ink | None:
    """None also where it is in doubt which colour is the ground, as in a tight crop or within a border."""
    if not (ink := ink_on(np.atleast_3d(picture))):
        return None
    rim = np.concatenate((*ink.amounts[[0, -1]], *ink.amounts.T[[0, -1]]))
    return ink if rim.mean() < _MOST_ON_THE_RIM and ink.amounts.mean() < _MOST_INK else None


def examples_in(folder: Path, seed: int = 0, find: Callable[[Array], Ink | None] = ink_in) -> Examples:
    """`find` gives the mark in a picture file."""
    if not folder.is_dir():
        raise VividNetError(f"{folder} is not a folder")
    entries = _entries(folder)
    if images := [path for path in entries if _IDX_IMAGES.fullmatch(path.name) and path.is_file()]:
        # Some downloads hold each file both packed and unpacked.
        return _from_idx([path for path in images if path.suffix != ".gz" or path.with_suffix("") not in images], seed)
    classes = {own.name: _pictures_in(own) for own in entries if own.is_dir()}
    if not classes:
        raise VividNetError(f"{folder} holds neither a subfolder for each class nor IDX files")
    _check_counts(len(classes), sum(map(len, classes.values())))
    pictures = [_framed(find(read_picture(path)), path) for paths in classes.values() for path in paths]
    kinds = np.repeat(np.arange(len(classes)), list(map(len, classes.values())))
    return Examples(tuple(classes), np.array(pictures), kinds, spared(kinds, seed))


def _entries(folder: Path) -> list[Path]:
    shown = (own for own in folder.iterdir() if not own.name.startswith(".") and own.name.lower() not in _LITTER)
    return sorted(shown, key=lambda path: (counting_order(path), path.name))


def _pictures_in(folder: Path) -> list[Path]:
    paths = [own for own in _entries(folder) if own.suffix.lower() in PICTURE_SUFFIXES]
    if not paths:
        kinds = ", ".join(sorted(PICTURE_SUFFIXES))
        raise VividNetError(f"the class {folder.name!r} is empty: {folder} holds no file that ends in {kinds}")
    return paths


def _check_counts(classes: int, pictures: int) -> None:
    for count, most, what in ((classes, MOST_CLASSES, "classes"), (pictures, MOST_PICTURES, "pictures")):
        if count > most:
            raise VividNetError(f"{count} {what} are over the limit of {most} for a primitive", Status.OVER_LIMIT)


def _framed(ink: Ink | None, origin: Path | str) -> Array:
    if not ink:
        raise VividNetError(
            f"{origin} shows no mark. It needs one that stands out from a plain ground, with a margin of that all round"
        )
    return np.rint(255 * ink.framed()).astype(np.uint8)


def _from_idx(images: list[Path], seed: int) -> Examples:
    """Files whose names say that they are for testing are held out."""
    sets = [labelled(path) for path in images]
    names, kinds = np.unique(np.concatenate([labels for _, labels in sets]), return_inverse=True)
    _check_counts(len(names), len(kinds))
    pictures = [picture for path, (own, _) in zip(images, sets, strict=True) for picture in _all_framed(own, path)]
    testing = np.repeat([bool(re.search("t10k|test", path.name)) for path in images], [len(own) for own, _ in sets])
    shown = np.array([picture is not None for picture in pictures], bool)
    kinds, testing = kinds[shown], testing[shown]
    held_out = testing if testing.any() and not testing.all() else spared(kinds, seed)
    if len(lacking := np.setdiff1d(np.arange(len(names)), kinds[~held_out])) or not len(kinds):
        what = f"the class {names[lacking[0]]} is empty" if len(kinds) else "every class is empty"
        raise VividNetError(f"{what}: {images[0].parent} has no picture of it to train on")
    return Examples(tuple(map(str, names)), np.array([own for own in pictures if own is not None]), kinds, held_out)


def _all_framed(pictures: Array, path: Path) -> Iterator[Array | None]:
    """None for each of the few that are too faint, since nobody can take a picture out of an IDX file."""
    # Their things may reach the border, so they get a margin in the colour of most corners.
    ground, faint = np.median(pictures[:, 0, 0]) if len(pictures) else 0, 0
    for index, picture in enumerate(np.pad(pictures, _MARGIN, constant_values=ground)):
        if not (ink := ink_on(picture[..., None])) and (faint := faint + 1) <= _MOST_FAINT * len(pictures):
            yield None
        else:
            yield _framed(ink, f"picture {index} of {path}")


def labelled(images: Path) -> tuple[Array, Array]:
    """An IDX file's (N, height, width) pictures, and the labels in the file beside it."""
    labels = images.with_name(re.sub(r"images(?=.idx3)(.)idx3", r"labels\1idx1", images.name))
    if not labels.exists():
        raise VividNetError(f"{images} has no labels: {labels} does not exist")
    pictures, classes = _idx(images, 3), _idx(labels, 1)
    if len(pictures) != len(classes):
        raise VividNetError(f"{images} has {len(pictures)} pictures, but {labels} has {len(classes)} labels")
    return pictures, classes


def _idx(path: Path, dimensions: int) -> Array:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            if file.read(4) != bytes((0, 0, 8, dimensions)):
                raise ValueError(f"it does not start as one of bytes in {dimensions} dimensions does")
            shape = np.frombuffer(file.read(4 * dimensions), ">u4", dimensions).tolist()
            if (size := math.prod(shape)) > MOST_IDX_BYTES:
                raise VividNetError(f"{path} is over the limit of {MOST_IDX_BYTES >> 30} GB", Status.OVER_LIMIT)
            if len(content := file.read(size)) < size or not all(shape[1:]):
                raise ValueError(f"it has {len(content)} bytes of data for a shape of {shape}")
            return np.frombuffer(content, np.uint8).reshape(shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise VividNetError(f"{path} is not a readable IDX file: {error}") from error
