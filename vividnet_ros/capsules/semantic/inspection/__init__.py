"""Inspection: finds the things that would be a taught object but for a missing, misplaced, extra or chipped part."""
