"""What several tests share: drawn pictures, the running nodes, a browser and learnt physics models."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
