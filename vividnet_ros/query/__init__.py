"""The query language (7.1.2): replay, predict and fabricate, over memory and physics.

Start with `planner_api.py`, the methods that a planner calls, whose arguments `arguments.py` checks. `language/` parses
query text into requests, and `execution/` runs the requests.
"""
