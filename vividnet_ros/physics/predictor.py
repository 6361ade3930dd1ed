"""Predicts a scene's future (7.2), and refuses what it cannot."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.bodies import DENSITY, Bodies
from vividnet_ros.physics.listing import check_length
from vividnet_ros.physics.network import InteractionNetwork
from vividnet_ros.physics.stepping import Stepper, Stride
from vividnet_ros.scene.checks import LARGEST_VALUE, check_instance
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.trajectory import STATE, Drive, Force, Trajectory, at_state

MOST_LISTED_INSTANCES = 200_000
MOST_PRIMITIVES = 500
LONGEST_RUN_S = 15.0
_UNTIL_PRECISION_S = 1e-5


def _check(start: Observation, offsets_ns: Sequence[int]) -> None:
    if offsets_ns[0] < 0 or sorted(offsets_ns) != list(offsets_ns):
        raise VividNetError("the stamps to predict must be in order, and none may be before the starting scene's")
    check_length(offsets_ns[-1] / NANOSECONDS, len(offsets_ns))
    if start.unit not in DENSITY:
        raise names.unknown("unit", start.unit, DENSITY)
    if (primitives := len(start.leaves())) > MOST_PRIMITIVES:
        raise VividNetError(
            f"{primitives} primitives are over the limit of {MOST_PRIMITIVES} for a prediction", Status.OVER_LIMIT
        )
    if (listed := len(offsets_ns) * len(list(start.walk()))) > MOST_LISTED_INSTANCES:
        raise VividNetError(
            f"{listed} listed instances are over the limit of {MOST_LISTED_INSTANCES}. Use a longer step",
            Status.OVER_LIMIT,
        )
    for item in start.walk():
        check_instance(item)


def _body_of(start: Observation, track: int, *numbers: float) -> int:
    if not all(abs(number) <= LARGEST_VALUE for number in numbers):
        raise VividNetError(f"what acts on track #{track} must be finite, and within the limit of {LARGEST_VALUE:g}")
    for index, root in enumerate(start.objects):
        if any(item.track == track for item in root.walk()):
            return index
    raise names.not_there(start, track)


class Predictor:
    def __init__(self, network: InteractionNetwork | None = None) -> None:
        self._network = network or InteractionNetwork()

    def roll_out(
        self,
        start: Observation,
        offsets_ns: Sequence[int],
        forces: Sequence[Force] = (),
        drives: Sequence[Drive] = (),
        until: Callable[[Observation], bool] | None = None,
    ) -> Trajectory:
        """The states at these times after the start, ending early at the instant when `until` first holds."""
        _check(start, offsets_ns)
        deadline = time.monotonic() + LONGEST_RUN_S
        listed: list[int] = []
        states: list[Array] = []

        def stops(stride: Stride, at: float) -> bool:
            return until is not None and until(at_state(start, start.stamp_ns + round(at * NANOSECONDS), stride.at(at)))

        for stride in self._strides(start, max(offsets_ns[-1], 1) / NANOSECONDS, forces, drives):
            if time.monotonic() > deadline:
                raise VividNetError(
                    f"the prediction ran past the limit of {LONGEST_RUN_S:g} s of computing", Status.TIMED_OUT
                )
            due = offsets_ns[len(listed) : bisect_left(offsets_ns, stride.end * NANOSECONDS)]
            stop = _first(stride, [offset / NANOSECONDS for offset in due], stops) if until else None
            end_ns = round((stride.end if stop is None else stop) * NANOSECONDS)
            while len(listed) < len(offsets_ns) and offsets_ns[len(listed)] <= end_ns - (stop is not None):
                listed.append(offsets_ns[len(listed)])
                states.append(stride.at(listed[-1] / NANOSECONDS))
            if stop is not None:
                listed.append(end_ns)
                states.append(stride.at(stop))
                break
        return Trajectory(start, start.stamp_ns + np.array(listed, np.int64), np.array(states))

    def _strides(
        self, start: Observation, duration: float, forces: Sequence[Force], drives: Sequence[Drive]
    ) -> Iterator[Stride]:
        count = len(start.objects)
        pushes, torques, driven = np.zeros(count, complex), np.zeros(count), {}
        for force in forces:
            index = _body_of(start, force.track, force.fx, force.fy, force.torque)
            pushes[index] += complex(force.fx, force.fy)
            torques[index] += force.torque
        for drive in drives:
            times = [0.0, *(at for at, _ in drive.waypoints)]
            if sorted(set(times)) != times:
                raise VividNetError(
                    f"the waypoints of track #{drive.track} must come after the start, each later than the last"
                )
            numbers = (number for at, pose in drive.waypoints for number in (at, pose.x, pose.y, pose.angle))
            driven[_body_of(start, drive.track, *numbers)] = drive
        if not count:
            return iter([Stride(0, duration, *np.zeros((2, 0, len(STATE))))])
        return Stepper(self._network, Bodies(start, list(driven)), pushes, torques, driven).strides(duration)


def _first(stride: Stride, listed: Sequence[float], holds: Callable[[Stride, float], bool]) -> float | None:
    """The earliest time in the stride at which the test holds: tried at the listed times, then by bisection."""
    if holds(stride, stride.start):
        return stride.start
    early, late = stride.start, next((at for at in (*listed, stride.end) if holds(stride, at)), None)
    if late is None:
        return None
    while late - early > _UNTIL_PRECISION_S:
        middle = (early + late) / 2
        early, late = (early, middle) if holds(stride, middle) else (middle, late)
    return late
