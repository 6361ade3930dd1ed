"""Synthetic scenes, and the training of the encoder on them (5.1)."""
