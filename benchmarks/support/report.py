"""Prints a benchmark's figures beside their targets."""

from vividnet_ros.compute import tune_process


def report(figures):
    """Prints the figures, and returns the exit status: 1 if any figure misses its target, and otherwise 0.

    Each figure is (name, value, target, note). The target is a maximum, a (low, high) range, or None. The note is
    printed beside the value, and usually gives the result of the peer, which is the baseline to compare with.
    """
    tune_process(threads=1)
    missed = False
    for name, value, target, note in figures:
        low, high = target if isinstance(target, tuple) else (None, target)
        off_target = high is not None and not (low or -float("inf")) <= value <= high
        wanted = "" if high is None else f"<= {high:.3g}" if low is None else f"{low} to {high}"
        print(f"{'SHORT' if off_target else '':6}{name:52}{value:9.3f}  {wanted:14}{note}", flush=True)
        missed |= off_target
    return int(missed)
