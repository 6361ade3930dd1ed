"""Episodic memory (7.1.1): stores perceived and imagined observations on time-lines, and answers queries on them.

Start with `store`, which records and looks up observations, and keeps them in SQLite through `storage/`. `replay/` runs
REPLAY queries on the part of memory that an `origin` selects. `timelines` lists, keeps and forgets time-lines,
`prediction_monitor` compares imagined ones with what then happens, and `clips` finds motion to learn physics from.
"""
