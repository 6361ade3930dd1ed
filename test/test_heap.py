"""Tests that freed memory is shared between threads and goes back to the system. Each test has a process of its own."""

import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")

PROGRAM = """
import threading
from pathlib import Path
from vividnet_ros import heap

def megabytes():
    return int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) / 1000

def request(served):
    blocks = [b"x" * 100_000 for _ in range(200)]
    kept.append(b"x" * len(blocks[0]))
    del blocks
    served.set()
    done.wait()

heap.keep_freed_memory()
{setting}
kept, done, before = [], threading.Event(), megabytes()
for _ in range(4):
    threading.Thread(target=request, args=(served := threading.Event(),)).start()
    served.wait()
{cleaning}
print(megabytes() - before)
done.set()
"""


def growth(setting="", cleaning=""):
    """Returns the megabytes that remain after four threads have each used 20 and freed them, one after another."""
    return float(subprocess.check_output([sys.executable, "-c", PROGRAM.format(setting=setting, cleaning=cleaning)]))


def test_threads_reuse_the_memory_that_others_have_freed():
    assert growth() > 70
    assert 15 < growth("heap.share_one_heap()") < 30


def test_freed_memory_below_a_block_in_use_goes_back_to_the_system():
    assert growth("heap.share_one_heap()", "heap.return_freed_memory()") < 5
