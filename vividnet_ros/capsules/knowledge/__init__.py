"""What the operator has taught, as plain data from which the capsules are rebuilt.

Start with `lessons.py`, which defines the log of lessons, edits and trained primitives. `knowledge_codec` converts that
log to and from JSON, and `attribute_history` follows attributes through their renames.
"""
