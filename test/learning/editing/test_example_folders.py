"""Tests the reading of a primitive's training examples from folders of pictures and from IDX files."""

import gzip

import cv2
import numpy as np
import pytest
from helpers.pictures import shape
from tiles import IVORY, photo_of, write_examples, written

from vividnet_ros import Status, VividNetError
from vividnet_ros.learning.editing.example_folders import examples_in, ink_in
from vividnet_ros.learning.editing.primitive_training import mark_finder


def write_idx(folder, name, texts, labels=None, opener=open, suffix=""):
    pictures = np.array([written(text) for text in texts])
    for kind, array in (("images-idx3", pictures), ("labels-idx1", np.array(labels or list(map(int, texts)), "u1"))):
        with opener(folder / f"{name}-{kind}-ubyte{suffix}", "wb") as file:
            file.write(bytes((0, 0, 8, array.ndim)) + np.array(array.shape, ">u4").tobytes() + array.tobytes())


def test_classes_are_sorted_naturally_and_stray_files_are_skipped(tmp_path):
    write_examples(tmp_path, ["10", "2"])
    for litter in (".DS_Store", "2/Thumbs.db", "2/._0-5.png", "2/notes.txt", "README.txt"):
        (tmp_path / litter).write_text("x")
    (tmp_path / "__MACOSX").mkdir()
    examples = examples_in(tmp_path)
    assert (examples.names, examples.pictures.shape) == (("2", "10"), (24, 28, 28))
    assert examples.classes[examples.held_out].tolist() == [0, 1]


def test_idx_files_give_what_pictures_do_and_their_test_set_is_held_out(tmp_path):
    write_idx(tmp_path, "train", "3737")
    write_idx(tmp_path, "train", "3737", opener=gzip.open, suffix=".gz")
    write_idx(tmp_path, "t10k", "7", opener=gzip.open, suffix=".gz")
    examples = examples_in(tmp_path)
    assert (examples.names, examples.classes.tolist()) == (("3", "7"), [1, 0, 1, 0, 1])
    assert examples.held_out.tolist() == [True, False, False, False, False]
    assert examples.pictures[0] / 255 == pytest.approx(ink_in(255 - written("7")).framed(), abs=0.01)


def test_an_idx_file_may_hold_one_blank_in_a_hundred(tmp_path):
    write_idx(tmp_path, "train", " " + "3" * 50 + "7" * 50, [7] + [3] * 50 + [7] * 50)
    examples = examples_in(tmp_path)
    assert (len(examples.pictures), examples.classes.tolist()) == (100, [0] * 50 + [1] * 50)
    write_idx(tmp_path, "train", "  " + "3" * 99, [3] * 101)
    with pytest.raises(VividNetError, match=r"picture 1 of .* shows no mark"):
        examples_in(tmp_path)


def test_a_photo_of_a_whole_tile_gives_its_mark():
    found = mark_finder()(photo_of([(shape("square", 300, 200, 110, colour=IVORY), written("4"))]))
    assert np.abs(found.framed() - ink_in(written("4")).framed()).mean() < 0.03


def cut_short(folder):
    write_idx(folder, "train", "12")
    path = folder / "train-images-idx3-ubyte"
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "8").mkdir(), "the class '8' is empty"),
        (lambda folder: (folder / "1/bad.jpg").write_text("no"), "bad.jpg is corrupt"),
        (lambda folder: cv2.imwrite(str(folder / "1/bare.png"), np.zeros((9, 9), "u1")), "bare.png shows no mark"),
        (lambda folder: cv2.imwrite(str(folder / "1/tight.png"), written("E")[27:90, 44:88]), "margin of that"),
        (lambda folder: cv2.imwrite(str(folder / "1/framed.png"), np.pad(~written("E"), 1)), "margin of that"),
        (cut_short, "train-images-idx3-ubyte is not a readable IDX file"),
        (lambda folder: (folder / "a-images-idx3-ubyte").touch(), "a-labels-idx1-ubyte does not exist"),
        (lambda folder: write_idx(folder, "train", "12", [1]), "has 2 pictures, but .* has 1 labels"),
        (lambda folder: (write_idx(folder, "train", "1"), write_idx(folder, "test", "2")), "the class 2 is empty"),
    ],
)
def test_what_is_wrong_with_a_folder_is_named(tmp_path, system, spoil, cause):
    spoil(folder := write_examples(tmp_path / "examples", "1"))
    with pytest.raises(VividNetError, match=cause):
        system.knowledge.train_primitive("digit", folder)
    assert system.knowledge.history() == []


@pytest.mark.parametrize(
    ("name", "classes", "cause"),
    [
        ("square", "1", "built-in symbol"),
        ("letter", "aA", "'A' and 'a' would both be called 'letter_a'"),
        ("sign", "1+", "'\\+' needs a letter or a digit"),
        ("digit", "", "neither a subfolder for each class nor IDX files"),
    ],
)
def test_unusable_primitive_and_class_names_are_refused(tmp_path, system, name, classes, cause):
    (folder := tmp_path / "examples").mkdir()
    with pytest.raises(VividNetError, match=cause):
        system.knowledge.train_primitive(name, write_examples(folder, classes))


def test_too_many_classes_are_refused_before_a_picture_is_read(tmp_path):
    for number in range(65):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/a.png").touch()
    with pytest.raises(VividNetError, match="65 classes are over the limit of 64") as caught:
        examples_in(tmp_path)
    assert caught.value.status is Status.OVER_LIMIT
