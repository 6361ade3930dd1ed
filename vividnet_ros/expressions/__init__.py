"""The expressions in a query (its tests and mapped values), and their evaluator.

`tree.py` defines the syntax tree that the query parser builds. Start with `evaluate.py`, which evaluates a tree with
NumPy for a whole batch of rows (`rows.py`). `names.py` lists the names that a query may use, `relations.py` has the
spatial tests, such as `near` and `inside`, and `text_comparison.py` checks the text that a field is compared with.
"""
