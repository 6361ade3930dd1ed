"""`train`: makes the shipped weights again, from synthetic data."""

import sys
from collections import deque
from importlib import import_module
from pathlib import Path

import click

from vividnet_ros.cli import options

_TRAINERS = {"encoder": "vividnet_ros.capsules.training.train", "relations": "vividnet_ros.physics.engine.train"}
_REPORT_EVERY = 500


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
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@options.threads
@options.device
def train(networks: tuple[str, ...], output: Path, steps: int | None, seed: int, threads: int, device: str) -> None:
    """Train perception's encoder and physics' relation model, or the one named.

    Run the same command again to resume an interrupted run.
    """
    from vividnet_ros.cli import printing
    from vividnet_ros.compute import torch_device, tune_process

    tune_process(threads)
    device = str(torch_device(device))
    output.mkdir(parents=True, exist_ok=True)
    for name in networks or _TRAINERS:
        trainer, path = import_module(_TRAINERS[name]), output / f"{name}.npz"
        losses: deque[float] = deque(maxlen=_REPORT_EVERY)
        total = steps or trainer.STEPS
        with printing.progress() as bar:
            task = bar.add_task(name, total=total)
            for step, loss in trainer.train(path, total, seed, device):
                losses.append(loss)
                report = f"{name}: loss {sum(losses) / len(losses):.4f}"
                bar.update(task, completed=step, description=report)
                if step % _REPORT_EVERY == 0 and not sys.stderr.isatty():
                    click.echo(f"{report} at step {step} of {total}", err=True)
        click.echo(f"{name}: weights are in {path}")
