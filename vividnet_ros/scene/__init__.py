"""Observations, the shapes in them, their geometry and their pictures."""
