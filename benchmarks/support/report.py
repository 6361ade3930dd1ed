"""Prints a benchmark's figures beside their targets."""

from vividnet_ros.compute import tune_process


def report(figures):
    """Each figure is a name, a value, its greatest allowed value or a range or None, and what stands beside it.

    Returns the exit status.
    """
    tune_process(threads=1)
    missed = False
    for name, value, target, beside in figures:
        low, high = target if isinstance(target, tuple) else (None, target)
        short = high is not None and not (low or -float("inf")) <= value <= high
        wanted = "" if high is None else f"<= {high:.3g}" if low is None else f"{low} to {high}"
        print(f"{'SHORT' if short else '':6}{name:52}{value:9.3f}  {wanted:14}{beside}", flush=True)
        missed |= short
    return int(missed)
