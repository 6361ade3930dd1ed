"""Runs the learner in a subprocess of the lowest priority, so that neither a service nor perception waits for it."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.scene.motion.clip import Clip

# The time in seconds after which the worker is killed. It is generous, since on a busy host the worker gets only the
# processor time that is left over.
MAX_DURATION_S = 600.0


def learn_in_subprocess(model: PhysicsModel, clips: Sequence[Clip]) -> tuple[PhysicsModel, Study]:
    """Runs `learner.learn` in a subprocess and waits for it. Raises `VividNetError` if it fails or times out."""
    # In a session of its own, the worker is spared the terminal's Ctrl-C. It ends when this process does.
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as worker:
        assert worker.stdin
        assert worker.stdout
        deadline = threading.Timer(MAX_DURATION_S, worker.kill)
        deadline.daemon = True
        deadline.start()
        try:
            pickle.dump((model, clips), worker.stdin)
            worker.stdin.flush()
            outcome: tuple[PhysicsModel, Study] | VividNetError = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError):
            cause = "failed: its log says why" if deadline.is_alive() else f"ran past the limit of {MAX_DURATION_S:g} s"
            raise VividNetError(
                f"learning {cause}", Status.FAILED if deadline.is_alive() else Status.TIMED_OUT
            ) from None
        finally:
            deadline.cancel()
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
