"""The demo: the five nodes in front of a simulated camera."""
