"""`train`, which makes the shipped weights again, and `train-primitive`, which learns a user's own marks."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from vividnet_ros.cli import options

# The module that trains each shipped network.
_TRAINERS = {
    "encoder": "vividnet_ros.capsules.training.train",
    "relations": "vividnet_ros.physics.planar.networks.train",
}
# The steps between lines in a log, and over which the shown loss is averaged. With fewer, the loss would be noisy.
_REPORT_EVERY = 500
# The --seed option of both commands.
_SEED_OPTION = click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)


@contextmanager
def _progress(name: str, total: int) -> Iterator[Callable[[int, float], None]]:
    """Yields a function that reports a step and its loss: as a bar on a terminal, or as an occasional line in a log."""
    from vividnet_ros.cli import output

    losses: deque[float] = deque(maxlen=_REPORT_EVERY)
    with output.progress() as bar:
        task = bar.add_task(name, total=total)

        def on_step(step: int, loss: float) -> None:
            losses.append(loss)
            report = f"{name}: loss {sum(losses) / len(losses):.4f}"
            bar.update(task, completed=step, description=report)
            if step % _REPORT_EVERY == 0 and not sys.stderr.isatty():
                click.echo(f"{report} at step {step} of {total}", err=True)

        yield on_step


@click.command()
@click.argument("networks", nargs=-1, type=click.Choice(list(_TRAINERS)))
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="trained",
    show_default=True,
    help="The folder for weights and checkpoints.",
)
@click.option("--steps", type=click.IntRange(1, 10**6), help="[default: as many as the shipped weights had]")
@_SEED_OPTION
@options.threads
@options.device
def train(networks: tuple[str, ...], output: Path, steps: int | None, seed: int, threads: int, device: str) -> None:
    """Train perception's encoder and physics' relation model, or the one named.

    Run the same command again to resume an interrupted run.
    """
    from vividnet_ros.compute import chosen_device, tune_process

    tune_process(threads)
    device = chosen_device(device)
    output.mkdir(parents=True, exist_ok=True)
    for name in networks or _TRAINERS:
        trainer, path = import_module(_TRAINERS[name]), output / f"{name}.npz"
        with _progress(name, total := steps or trainer.STEPS) as on_step:
            for step, loss in trainer.train(path, total, seed, device):
                on_step(step, loss)
        click.echo(f"{name}: weights are in {path}")


@click.command("train-primitive")
@click.argument("name")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--objects", is_flag=True, help="Each picture shows a whole object, and not its mark alone.")
@click.option("--size", type=click.Choice(("small", "published")), default="small", show_default=True)
@click.option("--rounds", type=int, default=3, show_default=True, help="Rounds of routing.")
@click.option("--steps", type=click.IntRange(1, 10**6), help="[default: 4000]")
@_SEED_OPTION
@options.threads
@options.device
@options.live
@options.namespace
@options.as_json
@click.pass_obj
def train_primitive(
    state: Path | None,
    /,
    name: str,
    folder: Path,
    steps: int | None,
    threads: int,
    live: bool,
    namespace: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Learn to read marks on objects, from a subfolder of upright pictures for each class, or from IDX files."""
    from vividnet_ros.compute import tune_process
    from vividnet_ros.learning.editing.knowledge_editor import PRIMITIVE_STEPS

    tune_process(threads)
    with (
        options.system(state, live, namespace) as system,
        _progress(name, steps := steps or PRIMITIVE_STEPS) as on_step,
    ):
        said = system.knowledge.train_primitive(name, folder, steps=steps, progress=on_step, **settings)
    click.echo(json.dumps({"message": said}) if as_json else said)
