"""Loads a user's training pictures for a primitive: a subfolder for each class, or IDX files as MNIST has."""

import gzip
import math
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from vividnet_ros.capsules.marks.dataset import Examples, choose_held_out
from vividnet_ros.capsules.marks.ink import Ink, ink_on
from vividnet_ros.capsules.marks.weights import MAX_CLASSES
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.io.sources import PICTURE_SUFFIXES, natural_sort_key, read_picture
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of pictures, since all are held in memory: about 400 MB at 28×28 pixels.
MAX_PICTURES = 500_000
# The maximum unpacked size of an IDX file, so that a corrupt header cannot exhaust memory.
MAX_IDX_BYTES = 1 << 30
# The maximum mean ink, from 0 to 1, along a picture's border. With more, the background may have been taken for ink.
_MAX_BORDER_INK = 0.2
# The maximum mean ink over a whole picture, for the same reason. It is over a half, to allow for bold marks.
_MAX_INK = 0.65
# The share of an IDX file's pictures that may be skipped as too faint. More than a few suggest that the file is wrong.
_MAX_FAINT_SHARE = 0.01
# Padding of one pixel round each of (N, height, width) pictures.
_MARGIN = ((0, 0), (1, 1), (1, 1))
# The names of IDX picture files, such as `train-images-idx3-ubyte.gz`.
_IDX_IMAGES = re.compile(r".*images[-._]idx3[-._]ubyte(\.gz)?")
# What file managers and archivers leave among pictures.
_IGNORED_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx"})


def ink_in(picture: Array) -> Ink | None:
    """Returns the mark in a picture, or None if it has none or its background is unclear, as in a tight crop."""
    if not (ink := ink_on(np.atleast_3d(picture))):
        return None
    rim = np.concatenate((*ink.amounts[[0, -1]], *ink.amounts.T[[0, -1]]))
    return ink if rim.mean() < _MAX_BORDER_INK and ink.amounts.mean() < _MAX_INK else None


def examples_in(folder: Path, seed: int = 0, find: Callable[[Array], Ink | None] = ink_in) -> Examples:
    """Loads a folder's examples, and holds some out for testing. `find` extracts the mark from a picture."""
    if not folder.is_dir():
        raise VividNetError(f"{folder} is not a folder")
    entries = _entries(folder)
    if images := [path for path in entries if _IDX_IMAGES.fullmatch(path.name) and path.is_file()]:
        # Some downloads hold each file both packed and unpacked.
        return _from_idx([path for path in images if path.suffix != ".gz" or path.with_suffix("") not in images], seed)
    classes = {subfolder.name: _pictures_in(subfolder) for subfolder in entries if subfolder.is_dir()}
    if not classes:
        raise VividNetError(f"{folder} holds neither a subfolder for each class nor IDX files")
    _check_counts(len(classes), sum(map(len, classes.values())))
    pictures = [_framed(find(read_picture(path)), path) for paths in classes.values() for path in paths]
    kinds = np.repeat(np.arange(len(classes)), list(map(len, classes.values())))
    return Examples(tuple(classes), np.array(pictures), kinds, choose_held_out(kinds, seed))


def _entries(folder: Path) -> list[Path]:
    """Returns the folder's files and subfolders in natural order, without hidden and system files."""
    shown = (
        path for path in folder.iterdir() if not path.name.startswith(".") and path.name.lower() not in _IGNORED_NAMES
    )
    return sorted(shown, key=lambda path: (natural_sort_key(path), path.name))


def _pictures_in(folder: Path) -> list[Path]:
    paths = [path for path in _entries(folder) if path.suffix.lower() in PICTURE_SUFFIXES]
    if not paths:
        kinds = ", ".join(sorted(PICTURE_SUFFIXES))
        raise VividNetError(f"the class {folder.name!r} is empty: {folder} holds no file that ends in {kinds}")
    return paths


def _check_counts(classes: int, pictures: int) -> None:
    for count, limit, what in ((classes, MAX_CLASSES, "classes"), (pictures, MAX_PICTURES, "pictures")):
        if count > limit:
            raise VividNetError(f"{count} {what} are over the limit of {limit} for a primitive", Status.OVER_LIMIT)


def _framed(ink: Ink | None, origin: Path | str) -> Array:
    """Returns the mark centred and scaled for the network, as bytes. `origin` names the picture in an error."""
    if not ink:
        raise VividNetError(
            f"{origin} shows no mark. It needs one that stands out from a plain ground, with a margin of that all round"
        )
    return np.rint(255 * ink.framed()).astype(np.uint8)


def _from_idx(images: list[Path], seed: int) -> Examples:
    """Loads examples from IDX files. Files whose names say that they are for testing are held out."""
    sets = [read_labelled_idx(path) for path in images]
    names, kinds = np.unique(np.concatenate([labels for _, labels in sets]), return_inverse=True)
    _check_counts(len(names), len(kinds))
    pictures = [picture for path, (stack, _) in zip(images, sets, strict=True) for picture in _all_framed(stack, path)]
    testing = np.repeat([bool(re.search("t10k|test", path.name)) for path in images], [len(stack) for stack, _ in sets])
    shown = np.array([picture is not None for picture in pictures], bool)
    kinds, testing = kinds[shown], testing[shown]
    held_out = testing if testing.any() and not testing.all() else choose_held_out(kinds, seed)
    if len(lacking := np.setdiff1d(np.arange(len(names)), kinds[~held_out])) or not len(kinds):
        what = f"the class {names[lacking[0]]} is empty" if len(kinds) else "every class is empty"
        raise VividNetError(f"{what}: {images[0].parent} has no picture of it to train on")
    return Examples(
        tuple(map(str, names)), np.array([picture for picture in pictures if picture is not None]), kinds, held_out
    )


def _all_framed(pictures: Array, path: Path) -> Iterator[Array | None]:
    """Yields each picture framed, or None for a few faint ones, which a user cannot remove from the file."""
    # Marks may reach the border, so the pictures are padded with the median colour of their top left corners.
    ground, faint = np.median(pictures[:, 0, 0]) if len(pictures) else 0, 0
    for index, picture in enumerate(np.pad(pictures, _MARGIN, constant_values=ground)):
        if not (ink := ink_on(picture[..., None])) and (faint := faint + 1) <= _MAX_FAINT_SHARE * len(pictures):
            yield None
        else:
            yield _framed(ink, f"picture {index} of {path}")


def read_labelled_idx(images: Path) -> tuple[Array, Array]:
    """Returns an IDX file's (N, height, width) pictures, and the labels from the file beside it."""
    labels = images.with_name(re.sub(r"images(?=.idx3)(.)idx3", r"labels\1idx1", images.name))
    if not labels.exists():
        raise VividNetError(f"{images} has no labels: {labels} does not exist")
    pictures, classes = _read_idx(images, 3), _read_idx(labels, 1)
    if len(pictures) != len(classes):
        raise VividNetError(f"{images} has {len(pictures)} pictures, but {labels} has {len(classes)} labels")
    return pictures, classes


def _read_idx(path: Path, dimensions: int) -> Array:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            if file.read(4) != bytes((0, 0, 8, dimensions)):
                raise ValueError(f"it does not start as one of bytes in {dimensions} dimensions does")
            shape = np.frombuffer(file.read(4 * dimensions), ">u4", dimensions).tolist()
            if (size := math.prod(shape)) > MAX_IDX_BYTES:
                raise VividNetError(f"{path} is over the limit of {MAX_IDX_BYTES >> 30} GB", Status.OVER_LIMIT)
            if len(content := file.read(size)) < size or not all(shape[1:]):
                raise ValueError(f"it has {len(content)} bytes of data for a shape of {shape}")
            return np.frombuffer(content, np.uint8).reshape(shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise VividNetError(f"{path} is not a readable IDX file: {error}") from error
