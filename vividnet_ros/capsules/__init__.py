"""Primitive and semantic capsules, their routes, and the network that they form."""
