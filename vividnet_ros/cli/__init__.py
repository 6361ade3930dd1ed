"""The `vividnet` command. Each subcommand imports what it needs only when it runs, so that start-up is quick.

Start with `main.py`, which gathers the subcommands from the modules beside it. They share `options.py` for their
options, and `output.py` and `picture_output.py` for what they print and save. `demo/` is `vividnet demo`.
"""
