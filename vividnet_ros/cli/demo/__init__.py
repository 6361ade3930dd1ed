"""`vividnet demo`: the five nodes in front of a simulated camera.

Start with `scenario.py`, which runs the demo step by step and records it with `animation.py`. `simulated_camera.py`
starts the nodes and feeds them frames. `game.py` connects the table to `planner.py`, which runs in
`planner_process.py`. The demo with solids is `heap_scenario.py`, and its planner is `heap_planner.py`.
"""
