"""Lets a user inspect and change the knowledge, other than by answering questions.

Start with `knowledge_editor`, the public interface. `catalogue` lists the knowledge, `capsule_graph` draws it, and
`edits` builds the log entries that change it. `primitive_training` trains a new primitive on the pictures that
`example_folders` loads.
"""
