"""What several tests share: drawn pictures, the running nodes, a browser and learnt physics models."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
# What release 0.1.0 stored. Tests open a copy, since opening may migrate it.
FIRST_RELEASE = ROOT / "test/stored/0.1.0"
# The pages of the manual.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
