"""Learning the laws of this world from remembered motion (6.3)."""
