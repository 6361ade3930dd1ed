"""Starts and stops the nodes' processes.

`node_list.py` has the names and defaults that all ways of launching share. `run_node.py`, the place to start reading,
is the entry point of each node's process. `supervisor.py` runs those processes for `vividnet up`.
"""
