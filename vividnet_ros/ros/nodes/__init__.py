"""The five nodes, which wire the library to topics and services and hold no algorithms.

Start with `base.py`, which they all extend. `perception`, `memory`, `physics`, `meta_learning` and `query` are the
nodes, and each has a `create` that `launching/run_node.py` calls. The other modules are their shared parts.
"""
