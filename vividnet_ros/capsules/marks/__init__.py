"""Trainable primitives (5.1): marks that are printed on things, read by classical capsules."""
