"""Says how to install MuJoCo, which only solids need."""

from importlib.util import find_spec

from vividnet_ros.errors import Status, VividNetError


def require_mujoco() -> None:
    """Raises an error that names the install command, unless MuJoCo is installed."""
    if not find_spec("mujoco"):
        advice = 'In the checkout, run: pip install ".[solids]"'
        raise VividNetError(f"simulating solids needs an extra. {advice}", Status.FAILED)
