"""The scenario that test_hosts.py runs. It must start in new network and mount namespaces, as the base station."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import pytest

from helpers.depth_camera import DepthCamera, box, cylinder, lens_yaml
from helpers.nodes import PATIENCE_S, PICTURE, none_until_ready, running
from vividnet_ros import VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.launching.node_list import NODES


def ip(words, inside=()):
    """Runs an `ip` command. `inside` is a command prefix that selects another network namespace."""
    subprocess.run([*inside, "ip", *words.split()], check=True)


def start(stack, *command):
    """Starts a process that is terminated when `stack` closes."""
    process = stack.enter_context(subprocess.Popen(command))
    stack.callback(process.terminate)
    return process


def second_host(stack):
    """Makes a second network namespace, joined by a virtual cable. Returns the prefix that runs a command there.

    Each host gets shared memory of its own. Fast DDS names its files there by port, and both hosts use the same ports.
    """
    holder = start(stack, "unshare", "--net", "--mount", "sleep", "infinity")
    assert wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", PATIENCE_S)
    far = ("nsenter", "--target", str(holder.pid), "--net", "--mount", f"--wd={Path.cwd()}")
    ip(f"link add cable type veth peer name cable netns {holder.pid}")
    for number, inside in enumerate(((), far), 1):
        subprocess.run([*inside, "mount", "--types", "tmpfs", "tmpfs", "/dev/shm"], check=True)
        for words in ("link set lo up", f"address add 10.77.0.{number}/24 dev cable", "link set cable up"):
            ip(words, inside)
    # The kernel reports a link as up as much as a second later, and Fast DDS never uses one that was down at its start.
    states = [[*inside, "ip", "link", "show", "cable"] for inside in ((), far)]
    assert wait_until(lambda: all(b"state UP" in subprocess.check_output(state) for state in states), PATIENCE_S)
    return far


def shapes(folder):
    """Saves a picture of flat shapes. Returns the options of `up` and of `play` for it."""
    cv2.imwrite(str(folder / "table.png"), PICTURE)
    return (), ()


def solids(folder):
    """Saves a picture of two solids with its depth. Returns the options for reading it with the slow look."""
    picture, depth, _ = DepthCamera().render((box(-0.12, 0.5, (0.14, 0.1, 0.06)), cylinder(0.15, 0.6, 0.07, 0.11)))
    cv2.imwrite(str(folder / "table.png"), picture)
    cv2.imwrite(str(folder / "depth.png"), depth)
    (folder / "lens.yaml").write_text(lens_yaml())
    files = "--depth", folder / "depth.png", "--lens", folder / "lens.yaml"
    return ("--profile", "objects", "--depth", "/camera/depth"), files


def main(folder, scene):
    """Runs perception on the second host, cuts and restores the cable, and asserts that no frame is lost."""
    # Shared memory would carry on where the cable is cut.
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET", FASTDDS_BUILTIN_TRANSPORTS="UDPv4")
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    up_options, play_options = scene(folder)
    with ExitStack() as stack:
        far = (*second_host(stack), "vividnet", "--state", folder / "robot")
        start(stack, *far, "up", "--nodes", "perception", "--namespace", "/hosts", *up_options)
        start(stack, *far, "play", folder / "table.png", "--loop", "--fps", "5", *play_options)
        robot = stack.enter_context(running(folder / "base", "/hosts", nodes=NODES[1:]))
        client = robot.link
        assert wait_until(lambda: client.open_questions, PATIENCE_S)
        assert wait_until(
            none_until_ready(lambda: client.picture(client.open_questions[0].id).startswith(b"\xff\xd8")), PATIENCE_S
        )
        assert scene is shapes or wait_until(lambda: all(item.look for item in robot.latest.objects), PATIENCE_S)
        before = robot.latest

        ip("link set cable down")
        with pytest.raises(VividNetError, match="the perception node is not running"):
            client.frame(before)
        client.tell(Answer("house", client.open_questions[0].id))
        assert client.query("REPLAY").observations
        assert client.predict(0.2).states[0, -1, :, :2] == pytest.approx(
            client.predict(0.1).states[0, 0, :, :2], rel=0.02
        )
        time.sleep(1)
        assert not robot.sees("house")

        ip("link set cable up")
        assert wait_until(lambda: robot.sees("house") and client.query("REPLAY house").rows, PATIENCE_S)
        (newest,) = client.query("REPLAY").observations
        assert (
            len(client.query(f"REPLAY FROM perceived WHERE id <= {newest.id} MAP id AS n").rows) == newest.sequence + 1
        )
        assert client.frame(robot.latest)
        if scene is solids:
            # The lesson's crop came from the other host, before the cut.
            (house,) = (item for item in robot.latest.objects if item.symbol == "house")
            assert house.solid
            assert client.knowledge.matched_crop(house).startswith(b"RIFF")
    assert not (folder / "robot").exists()


if __name__ == "__main__":
    main(Path(sys.argv[1]), solids if sys.argv[2:] == ["solids"] else shapes)
