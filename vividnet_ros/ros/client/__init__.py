"""Clients of the running nodes.

Start with `planner_client.py`, the public `Client`. `operator_client.py` extends it for the consoles and the command,
and both make their calls through `service_caller.py`. `cli_node.py` lets a command publish or grab camera frames.
"""
