"""Episodic memory (7.1.1): observations on time-lines, and replays over them."""
