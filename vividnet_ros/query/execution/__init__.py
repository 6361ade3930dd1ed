"""Runs parsed queries.

Start with `engine.py`. It sends a replay to memory (`memory_access.py`), a fabrication to `fabrication.py` and a
prediction to `prediction.py`. `stated_actions.py` and `until_test.py` prepare a prediction's actions and its UNTIL
test, and `mark_attachment.py` keeps marks on fabricated objects. `timeline_writer.py` stores each imagined result after
`reparsing.py` has passed it through the capsule network, and `rendering.py` draws it.
"""
