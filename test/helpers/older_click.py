"""A pytest plug-in that gives the `CliRunner` of click 8.0 and 8.1 the streams that it has in later versions.

`stdout` and `stderr` are then apart, and `output` holds both.
"""

from functools import partialmethod
from inspect import signature

from click.testing import CliRunner, Result


def pytest_configure():
    if "mix_stderr" in signature(CliRunner).parameters:
        CliRunner.__init__ = partialmethod(CliRunner.__init__, mix_stderr=False)
        Result.output = property(lambda result: result.stdout + result.stderr)
