"""The command group, and the one place where an error becomes a message and an exit status."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from vividnet_ros import __version__
from vividnet_ros.cli import camera, knowledge, live, perception, physics, query, questions, training
from vividnet_ros.errors import VividNetError

# The exit status for any error that the user can correct. It is the same as click's for a usage error.
_BAD_INPUT = 2


class _Commands(click.Group):
    """A command group that prints expected errors as one line, without a traceback."""

    def main(self, *arguments: Any, **settings: Any) -> Any:
        try:
            return super().main(*arguments, **settings)
        except (VividNetError, OSError) as error:
            _fail(str(error))
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "numba", "onnx", "onnxruntime", "pymunk", "rosbags", "av"):
                raise
            # A colcon build installs none of these.
            _fail(f"this command needs {error.name}: pip install {error.name}")


def _fail(message: str) -> NoReturn:
    """Prints the message and exits, even if standard output or standard error is on a full disk."""
    with suppress(OSError):
        click.echo(f"vividnet: {message}", err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python would try again as it exits, and change the exit status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(_BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    help="Where lessons and memory are kept. [default: $VIVIDNET_STATE, or else usually ~/.local/state/vividnet]",
)
@click.version_option(__version__)
@click.pass_context
def main(context: click.Context, state: Path | None) -> None:
    """A robot's imagination: it sees, asks, learns, remembers and predicts."""
    # Our own errors name the cause. OpenCV's and FFmpeg's would only bury them.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    # Physics' matrices are so small that a second thread only slows them. --threads sets the encoder's.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Make SIGTERM clean up as Ctrl-C does, and make Ctrl-C work even if the shell started us with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    context.obj = state


for command in (
    *(perception.see, perception.watch, perception.teach, query.query, query.export, knowledge.knowledge),
    *(questions.questions, questions.answer),
    *(physics.learn_physics, physics.physics, physics.set_physics),
    *(live.up, live.console, live.demo, camera.calibrate, camera.play, training.train, training.train_primitive),
):
    main.add_command(command)
