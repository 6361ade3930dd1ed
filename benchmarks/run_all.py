"""Runs each command of docs/benchmarks.md in turn: ./run exec python benchmarks/run_all.py MNIST POOL PHOTOS OSD

It takes some hours on an idle machine, and exits 1 if a figure misses its target.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def commands():
    """Returns the words of each benchmark command that opens a paragraph of docs/benchmarks.md."""
    page = (HERE.parent / "docs/benchmarks.md").read_text()
    return [command.split() for command in re.findall(r"\n\n`(\w+\.py\b[^`]*)`", page)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("mnist", help="the folder of MNIST's IDX files")
    parser.add_argument("pool", help="the folder of pool clips that real_pictures.py reads")
    parser.add_argument("photos", help="the folder of photos that real_pictures.py reads")
    parser.add_argument("osd", help="the folder of labelled table tops that solids.py reads")
    folders, failed = {f"{name.upper()}_FOLDER": path for name, path in vars(parser.parse_args()).items()}, []
    for script, *words in commands():
        print("\n#", script, *words, flush=True)
        arguments = [folders.get(word, word) for word in words]
        if subprocess.run([sys.executable, HERE / script, *arguments], check=False).returncode:
            failed.append(script)
    sys.exit(f"\nShort or failed: {', '.join(failed)}" if failed else 0)
