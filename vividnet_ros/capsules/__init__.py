"""The capsule network, which recognises primitives in pixels and taught objects in arrangements of primitives.

- `primitive/` turns the U-Net's output into circles, squares, triangles and blobs, and defines the plug-in interface.
- `marks/` reads what is printed on objects, with a classical capsule network that the user trains.
- `semantic/` groups primitives into composites by routing-by-agreement.
- `knowledge/` holds the lessons from which the semantic capsules are built.
- `training/` draws synthetic scenes and trains the U-Net on them.

Start with `primitive/detection.py`, and then read `semantic/network.py`.
"""
