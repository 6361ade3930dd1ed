"""The physical properties that a user may state of a body, with the limits on each."""

# The limit on any position, speed, force or property, in its own unit. It is far beyond any real scene, yet products of
# such values do not overflow.
MAX_VALUE = 1e9
# The minimum of a size or a mass. Both are divided by, so neither may be 0.
MIN_VALUE = 1e-6
# Ranges, as (minimum, maximum), that several properties share.
_ZERO_TO_ONE, _ANY, _NOT_NEGATIVE = (0.0, 1.0), (-MAX_VALUE, MAX_VALUE), (0.0, MAX_VALUE)
# The range of a drag, per second. Above it, a body stops within one step.
_RATE = (0.0, 100.0)

# The names of the properties that other modules look up among an instance's attributes.
LIMB, DRIVEN, BELT_SPEED = "limb", "driven", "belt_speed"
# The attribute that perception sets on the four cushions of a calibrated rectangle.
TABLE_EDGE = "table_edge"
# The ranges of the properties that say what holds a body, and where. Stated of a part, they make it a separate body.
# `holder` is a track or a kind's number, up to the largest integer that a float holds exactly.
MOUNTING = {
    "static": _ZERO_TO_ONE,
    "pinned": _ZERO_TO_ONE,
    "sliding": _ZERO_TO_ONE,
    "pivot_x": _ANY,
    "pivot_y": _ANY,
    "slide_angle": _ANY,
    "holder": (0.0, 2.0**53),
    LIMB: (0.0, 1e4),
}
# The range of every property of a body. docs/physics.md says what each means.
PROPERTIES = {
    "mass": (MIN_VALUE, MAX_VALUE),
    "inertia": (0.01, 100.0),
    "restitution": _ZERO_TO_ONE,
    "friction": (0.0, 1.5),
    "margin": _ANY,
    "drag": _RATE,
    "air_drag": (0.0, 1000.0),
    "table_friction": _NOT_NEGATIVE,
    "spin_drag": _RATE,
    "spin_friction": _NOT_NEGATIVE,
    "pull": (-1000.0, 1000.0),
    "solid": _ZERO_TO_ONE,
    "elastic": _ZERO_TO_ONE,
    DRIVEN: _ZERO_TO_ONE,
    BELT_SPEED: _ANY,
    **MOUNTING,
}
# The ranges of the properties that belong to the world and not to a body.
WORLD_PROPERTIES = {"gravity_x": _ANY, "gravity_y": _ANY}
