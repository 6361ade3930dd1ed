"""Adjectives and verbs (5.2): the ways in which a taught composite's parts may differ from their rest pose.

Start with `attribute.py`, where an attribute is a path through its examples, graded from 0 to 1. `interpolation` finds
the motion between two examples, and `morphing` applies it to one part. `configuration_space` combines a route's
attributes, and has their encoder and decoder. `limbs` derives joints from verbs for the physics, and `dimension` checks
whether a capsule has as many attributes as its examples need.
"""
