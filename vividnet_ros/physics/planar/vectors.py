"""Arithmetic on single vectors in the plane, for compiled code."""

import math

from vividnet_ros.compiling import subroutine

# Added to a divisor that may be 0.
TINY = 1e-30


@subroutine
def dot(a: complex, b: complex) -> float:
    """Returns the dot product."""
    return a.real * b.real + a.imag * b.imag


@subroutine
def cross(a: complex, b: complex) -> float:
    """Returns the 2D cross product, which is positive if `b` points to the +y side of `a`."""
    return a.real * b.imag - a.imag * b.real


@subroutine
def norm(a: complex) -> float:
    """Returns the length. `abs` guards against overflow, which makes it several times slower."""
    return math.sqrt(a.real * a.real + a.imag * a.imag)


@subroutine
def heading(angle: float) -> complex:
    """Returns the unit vector at this angle."""
    return complex(math.cos(angle), math.sin(angle))


@subroutine
def clamp(value: float, low: float, high: float) -> float:
    """Returns the nearest number from `low` to `high`."""
    return min(max(value, low), high)
