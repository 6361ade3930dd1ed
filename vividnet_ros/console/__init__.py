"""The operator's consoles, where a person answers the robot's questions and inspects what it knows.

Start with `terminal`, a text console that only handles questions. `web/` is the full console, for a browser. Both reach
the running nodes through `OperatorClient`, and so use only public topics and services.
"""
