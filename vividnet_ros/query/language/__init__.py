"""Converts between query text and request objects.

Start with `grammar.lark`. `parser.py` turns text in that grammar into the dataclasses of `requests.py`, and
`query_writer.py` turns them back into text. `error_location.py` points at mistakes in the text, and `values.py`
evaluates the numbers in changes and actions.
"""
