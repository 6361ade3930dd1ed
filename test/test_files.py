"""Tests what replacing a file keeps: its mode and owner, a link to it, and its content if the write fails."""

import os
import stat

import pytest
from helpers.disks import read_only, room_for

from vividnet_ros import VividNetError
from vividnet_ros.files import replace_file


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444, 0o755])
def test_a_link_is_written_through_and_its_file_keeps_its_mode_and_owner(tmp_path, mode):
    (real := tmp_path / "real").write_text("old")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(real, *owner)
    real.chmod(mode)
    (link := tmp_path / "link").symlink_to("real")
    replace_file(link, b"new")
    status = real.stat()
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (mode, *owner)


def test_a_new_file_gets_the_mode_of_the_umask_even_behind_a_link_or_with_the_longest_name(tmp_path):
    (link := tmp_path / "link").symlink_to(real := tmp_path / ("n" * 255))
    before = os.umask(0o027)
    try:
        replace_file(link, b"new")
    finally:
        os.umask(before)
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_a_named_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        replace_file(pipe, b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


def test_a_failed_write_names_the_file_and_leaves_only_the_old_one(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(VividNetError, match="kept cannot be written: File too large"), room_for(10):
        replace_file(path, bytes(11))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_protected_file_is_refused_and_a_writable_one_in_a_read_only_folder_is_written(tmp_path):
    (path := tmp_path / "a.json").write_bytes(b"old")
    with read_only(tmp_path):
        tmp_path.chmod(0o700)
        with pytest.raises(VividNetError, match="read-only"):
            replace_file(path, b"new")
        assert path.read_bytes() == b"old"
        tmp_path.chmod(0o500)
        path.chmod(0o600)
        replace_file(path, b"new")
    assert path.read_bytes() == b"new"
