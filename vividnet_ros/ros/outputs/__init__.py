"""Publishes each scene in the standard messages that a robot's other nodes read. Start with `scene_outputs.py`."""
