"""Recognises a whole object by how it looks, which is a second route to a symbol (8.2).

Start at `gallery`, which matches a `look` against the lessons. Only `models` needs the pretrained networks.
"""
