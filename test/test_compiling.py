"""Tests the cache of compiled code, in fresh processes."""

import os
import subprocess
import sys

MAIN = """
from factor import factor
from vividnet_ros import deadline
from vividnet_ros.compiling import compiled

@compiled
def scaled(x):
    return x * factor()

# Importing Numba and compiling take longer.
with deadline.within(0.2, "the query"):
    with deadline.within(0.1, "the prediction"):
        result = scaled(2)
    print("result", result, deadline.left() > 0)
"""
FACTOR = "from vividnet_ros.compiling import subroutine\n\n@subroutine\ndef factor():\n    return {}\n"


def test_code_is_compiled_once_until_a_function_that_it_calls_changes(tmp_path):
    def run():
        settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
        printed = subprocess.check_output([sys.executable, tmp_path / "main.py"], env=os.environ | settings, text=True)
        return printed.partition("result ")[2].strip(), "data loaded" in printed

    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "factor.py").write_text(FACTOR.format(3))
    assert [run(), run()] == [("6 True", False), ("6 True", True)]
    for cached in (tmp_path / "cache").rglob("*.nbc"):
        cached.write_bytes(cached.read_bytes()[:100])
    assert [run(), run()] == [("6 True", False), ("6 True", True)]
    (tmp_path / "factor.py").write_text(FACTOR.format(50))
    assert run() == ("100 True", False)
