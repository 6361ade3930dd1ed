"""Converts between query text and request objects.

Start with `grammar.lark`. `parser.py` turns text in that grammar into the dataclasses of `requests.py`, and
`query_writer.py` turns them back into text. `syntax.py` loads the grammar and straightens pasted text.
`error_location.py` points at mistakes in the text, `quoting.py` finds the quotes that it lacks, and `values.py`
evaluates the numbers in changes and actions.
"""
