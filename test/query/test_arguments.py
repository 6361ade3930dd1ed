"""Tests the conversion of a call's arguments to their annotated types."""

import pytest

from vividnet_ros import VividNetError
from vividnet_ros.query.arguments import converts_arguments


def test_a_refusal_lists_the_types_in_the_order_of_its_own_hint():
    @converts_arguments
    def call(self, first: int | str = 0, second: str | int = 0):
        pass

    with pytest.raises(VividNetError, match=r"in first, 0\.5 must be of type int or str$"):
        call(None, first=0.5)
    with pytest.raises(VividNetError, match=r"in second, 0\.5 must be of type str or int$"):
        call(None, second=0.5)
