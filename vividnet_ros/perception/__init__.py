"""Frames in, tracked observations out."""
