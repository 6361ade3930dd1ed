"""Runs the learner in a subprocess of the lowest priority, so that neither a service nor perception waits for it."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.scene.motion.clip import Clip

# The time in seconds after which the worker is killed. It is generous, since on a busy host the worker gets only the
# processor time that is left over.
MAX_DURATION_S = 600.0
# How often a caller may give up while it waits, in seconds.
CHECK_EVERY_S = 0.1


def learn_in_subprocess(
    model: PhysicsModel, clips: Sequence[Clip], check: Callable[[], None]
) -> tuple[PhysicsModel, Study]:
    """Runs `learner.learn` in a subprocess and waits for it. Raises `VividNetError` if it fails or times out.

    `check` is called often meanwhile. An error that it raises ends the subprocess.
    """
    # In a session of its own, the worker is spared the terminal's Ctrl-C. It ends when this process does.
    command, pipe, end = [sys.executable, "-m", __name__], subprocess.PIPE, time.monotonic() + MAX_DURATION_S
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as worker:
        assert worker.stdin
        assert worker.stdout
        try:
            pickle.dump((model, clips), worker.stdin)
            worker.stdin.flush()
            while not wait([worker.stdout.fileno()], CHECK_EVERY_S):
                check()
                if time.monotonic() > end:
                    raise VividNetError(f"learning ran past the limit of {MAX_DURATION_S:g} s", Status.TIMED_OUT)
            outcome: tuple[PhysicsModel, Study] | VividNetError = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError):
            raise VividNetError("learning failed: its log says why", Status.FAILED) from None
        finally:
            worker.kill()
    check()
    if isinstance(outcome, VividNetError):
        raise outcome
    return outcome


def _work() -> None:
    """The subprocess's entry point: reads a pickled model and clips from stdin, and writes the outcome to stdout."""
    os.nice(19)
    model, clips = pickle.load(sys.stdin.buffer)
    # Stdin closes when the parent process ends, and the worker then exits at once.
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    from vividnet_ros.compute import tune_process
    from vividnet_ros.physics.identification.learner import learn

    tune_process()
    try:
        pickle.dump(learn(model, clips), sys.stdout.buffer)
    except VividNetError as error:
        pickle.dump(VividNetError(str(error), error.status), sys.stdout.buffer)
    sys.stdout.flush()


if __name__ == "__main__":
    _work()
