"""Runs REPLAY queries, which filter, map, group and sort the observations in memory (7.1.2).

Start with `execution.py`, which drives the rest. `request.py` defines a replay and plans it. Memory is then read one
column table at a time: `filtering.py` applies WHERE, `aggregation.py` GROUP BY, and `ordering.py` ORDER BY and LIMIT.
`pagination.py` builds one page of the `Result` that `result.py` defines.
"""
