"""The physical properties that a user may state of a body, with the limits on each."""

LARGEST_VALUE = 1e9
SMALLEST_VALUE = 1e-6
_FLAG, _ANY, _POSITIVE = (0.0, 1.0), (-LARGEST_VALUE, LARGEST_VALUE), (0.0, LARGEST_VALUE)
# Above this rate, for each second, a body stops within one step.
_RATE = (0.0, 100.0)

LIMB, DRIVEN, BELT_SPEED = "limb", "driven", "belt_speed"
# Perception sets this on the four cushions of a calibrated rectangle.
TABLE_EDGE = "table_edge"
# What holds a body, and where. These may also be stated of a part, which then is a body of its own.
MOUNTING = {
    "static": _FLAG,
    "pinned": _FLAG,
    "sliding": _FLAG,
    "pivot_x": _ANY,
    "pivot_y": _ANY,
    "slide_angle": _ANY,
    "holder": (0.0, 2.0**53),
    LIMB: (0.0, 1e4),
}
PROPERTIES = {
    "mass": (SMALLEST_VALUE, LARGEST_VALUE),
    "inertia": (0.01, 100.0),
    "restitution": _FLAG,
    "friction": (0.0, 1.5),
    "margin": _ANY,
    "drag": _RATE,
    "air_drag": (0.0, 1000.0),
    "table_friction": _POSITIVE,
    "spin_drag": _RATE,
    "spin_friction": _POSITIVE,
    "pull": (-1000.0, 1000.0),
    "solid": _FLAG,
    "elastic": _FLAG,
    DRIVEN: _FLAG,
    BELT_SPEED: _ANY,
    **MOUNTING,
}
# These belong to the world, and to no body.
OF_THE_WORLD = {"gravity_x": _ANY, "gravity_y": _ANY}
