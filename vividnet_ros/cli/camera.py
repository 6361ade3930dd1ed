"""`calibrate` and `play`: the commands that calibrate a camera, or publish recorded frames in place of one."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vividnet_ros.cli import options
from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.launching.node_list import require_ros

if TYPE_CHECKING:
    from vividnet_ros.perception.camera.lens import ParentFrame
    from vividnet_ros.scene.planar.polygons import Array

# How long `play` waits for a subscriber before it starts anyway. Frames sent before discovery would be lost.
_SUBSCRIBER_WAIT_S = 5.0
# A longer gap between a recording's frames is cut to this, so that `play` does not seem to hang.
_MAX_GAP_S = 5.0


@click.command()
@click.argument("pictures", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--board", "board_file", type=click.Path(dir_okay=False, path_type=Path), help="Only save the board, as SVG."
)
@click.option("--camera", metavar="TOPIC", help="Take the picture from this topic, and the lens from its CameraInfo.")
@click.option("--lens", "lens_file", type=click.Path(path_type=Path), help="A lens's YAML, from ROS, OpenCV or Kalibr.")
@click.option("--square", type=float, metavar="METRES", help="A square's side, as printed. [default: 0.035]")
@click.option(
    "--corners", metavar="X,Y,X,Y,X,Y,X,Y", callback=options.numbers(8, "an x and a y for each of four corners"),
    help="In place of a board: the pixels of a rectangle's corners, going round it.",
)  # fmt: skip
@click.option(
    "--size", "sides", metavar="W,H", callback=options.numbers(2, "a width and a height in metres"),
    help="Its sides in metres: from the first corner to the second, and to the fourth.",
)  # fmt: skip
@click.option("--walls", is_flag=True, help="Its edges are cushions, which things bounce off.")
@click.option("--frame", default="table", show_default=True, help="The name of the work surface's frame.")
@click.option(
    "--target-frame", metavar="FRAME", help="The robot's frame that --pose or --points are in, such as base_link."
)
@click.option(
    "--pose", metavar="X,Y,Z,ROLL,PITCH,YAW", callback=options.numbers(6, "a position in metres and angles in radians"),
    help="The pose there of the board's or the rectangle's origin.",
)  # fmt: skip
@click.option(
    "--points", metavar="X,Y,Z,X,Y,Z,X,Y,Z", callback=options.numbers(9, "an x, a y and a z for each of three points"),
    help="In place of --pose: the origin, the next corner along x and the next along y, as the robot touches them.",
)  # fmt: skip
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), default="calibration.json", show_default=True,
    help="Where to save the calibration.",
)  # fmt: skip
def calibrate(
    pictures: tuple[Path, ...],
    board_file: Path | None,
    camera: str | None,
    lens_file: Path | None,
    square: float | None,
    corners: tuple[float, ...] | None,
    sides: tuple[float, float] | None,
    walls: bool,
    frame: str,
    target_frame: str | None,
    pose: tuple[float, ...] | None,
    points: tuple[float, ...] | None,
    output: Path,
) -> None:
    """Find a fixed camera's place, from a rectangle of known size or a printed board on the work surface.

    With --corners, give one picture or video. The origin is at the first corner, x runs to the second and y to the
    fourth, and only what lies on the rectangle is read.

    A board lies there in the first picture. Where the lens is not known, add four more with the board held at
    different tilts.

    With --target-frame and --pose or --points, the nodes give detections, TF frames and MoveIt's objects in that frame.
    """
    from vividnet_ros.files import is_standard_output, replace_file
    from vividnet_ros.perception.camera import calibration_file, charuco, corner_calibration
    from vividnet_ros.perception.camera.lens import is_rectified
    from vividnet_ros.perception.camera.lens_file import load_lens
    from vividnet_ros.perception.io.sources import read_picture
    from vividnet_ros.perception.outputs.poses import matrix_from

    if bool(pictures) + bool(camera) + bool(board_file) != 1:
        raise click.UsageError("Give one of: pictures, --camera, or --board")
    if bool(corners) != bool(sides) or (walls and not corners):
        raise click.UsageError("--corners and --size go together, and --walls needs both")
    if corners and (board_file or square is not None or len(pictures) > 1):
        raise click.UsageError("--corners takes one picture or video, or --camera, and no board")
    parent = _parent_frame(target_frame, pose, points, sides)
    if board_file:
        if board_file.suffix.lower() != ".svg":
            raise VividNetError(
                f"the board is saved as SVG, which keeps its size in print. Name it {board_file.stem}.svg"
            )
        replace_file(board_file, charuco.svg().encode())
        click.echo(f"Print {board_file} at 100%, and check that a square is {1000 * charuco.SQUARE_M:g} mm.")
        return
    rectified = is_rectified(camera) if camera else False if lens_file else None
    lens = load_lens(lens_file, bool(rectified)) if lens_file else None
    frames = [(str(path), _first_frame(path) if corners else read_picture(path)) for path in pictures]
    if camera:
        require_ros()
        from vividnet_ros.ros.client.cli_node import snapshot

        picture, stated = snapshot(camera, with_lens=not (lens or corners))
        lens, frames = lens or stated, [(camera, picture)]
    if len(sizes := {picture.shape[1::-1] for _, picture in frames}) > 1:
        raise VividNetError(f"the pictures differ in size: {', '.join(f'{w}x{h}' for w, h in sorted(sizes))}")
    size, side = sizes.pop(), charuco.SQUARE_M if square is None else square
    lens = lens and lens.at_size(*size)
    if corners and sides:
        placement = corner_calibration.placement_from(corners, sides, size, walls, frame, lens)
        fit = "Both are estimates, since the lens is not known." * (not lens)
    else:
        views = [charuco.find(picture, side, name) for name, picture in frames[: 1 if lens else None]]
        placement, error = charuco.placement_from(views[0], lens or charuco.lens_from(views, *size), frame)
        fit = f"{len(views[0].pixels)} corners fit within {error:.2f} pixels."
    calibration_file.save(replace(placement, parent=parent), output, rectified)
    if parent:
        x, y, z = (matrix_from(parent.pose) @ matrix_from(placement.pose))[:3, 3]
        fit += f"\nCheck that it is at about ({x:.2f}, {y:.2f}, {z:.2f}) in {parent.frame_id!r}."
        if z < parent.pose.z:
            fit += " That is lower than the surface. If the camera is above it, the points or the roll are wrong."
    click.echo(
        f"The camera is {placement.height:.3f} m above {frame!r}, and tilted by {math.degrees(placement.tilt):.1f}°. "
        f"{fit}\nUse it with --calibration {output}",
        err=is_standard_output(output),
    )


def _parent_frame(
    frame_id: str | None,
    pose: tuple[float, ...] | None,
    points: tuple[float, ...] | None,
    sides: tuple[float, float] | None,
) -> "ParentFrame | None":
    from vividnet_ros.perception.camera.lens import ParentFrame
    from vividnet_ros.perception.camera.surface_pose import stated_pose, touched_pose

    if bool(pose) + bool(points) != bool(frame_id):
        raise click.UsageError("--target-frame goes with one of --pose and --points")
    if not frame_id:
        return None
    return ParentFrame(frame_id.lstrip("/"), stated_pose(pose) if pose else touched_pose(points or (), sides))


def _first_frame(path: Path) -> "Array":
    from vividnet_ros.perception.io.sources import open_source

    source = open_source(str(path))
    for _, picture in source.frames:
        return picture
    raise VividNetError(f"{path} gave no frame that could be decoded.{source.skip_report()}")


@click.command()
@click.argument("source")
@click.option(
    "--camera", metavar="TOPIC", default="/camera/image_raw", show_default=True,
    help="The topic to publish. One that ends in /compressed gets JPEG.",
)  # fmt: skip
@click.option("--loop", is_flag=True, help="Start again at the end, until Ctrl-C.")
@options.footage
@options.depth
@options.lens
def play(
    source: str, camera: str, loop: bool, fps: float | None, topic: str | None, depth: str | None, lens: Path | None
) -> None:
    """Publish a video, a folder of frames, a picture, a bag or a webcam as a camera, stamped by the clock.

    With --depth or --lens, it also publishes the topics depth and camera_info beside the camera's.
    """
    require_ros()
    from vividnet_ros.perception.camera.lens_file import load_lens
    from vividnet_ros.perception.io.sources import open_source
    from vividnet_ros.ros.client.cli_node import CameraPublisher, DepthPublisher, large_shared_memory, temporary_node
    from vividnet_ros.ros.client.planner_client import wait_until
    from vividnet_ros.ros.launching.run_node import stop_on_signals

    stated = load_lens(lens) if lens else None
    frame_source, stopping, count = open_source(source, fps, topic, depth, stated), stop_on_signals(), 0
    with large_shared_memory(), temporary_node() as node:
        camera_publisher = CameraPublisher(node, camera)
        depth_publisher = DepthPublisher(node, camera) if depth or lens else None
        if not wait_until(
            lambda: stopping() or camera_publisher.publisher.get_subscription_count(), _SUBSCRIBER_WAIT_S
        ):
            click.echo(f"Nothing listens to {camera} yet.", err=True)
        elif (
            depth
            and depth_publisher
            and not wait_until(lambda: stopping() or depth_publisher.is_heard, _SUBSCRIBER_WAIT_S)
        ):
            click.echo(f"Nothing listens to {depth_publisher.topic} yet.", err=True)
        due = time.monotonic()
        while not stopping():
            previous_ns = None
            for stamp_ns, picture, metres, recorded_lens, *_ in frame_source.whole_frames:
                gap = (
                    1 / frame_source.fps
                    if previous_ns is None or stamp_ns < previous_ns
                    else (stamp_ns - previous_ns) / 1e9
                )
                # A webcam keeps its own pace, and playback does not speed up to make up for late frames.
                due, previous_ns = max(due + min(gap, _MAX_GAP_S) * (not frame_source.live), time.monotonic()), stamp_ns
                time.sleep(max(due - time.monotonic(), 0))
                if stopping():
                    break
                now_ns = time.time_ns()
                if depth_publisher:
                    depth_publisher(metres, recorded_lens or stated, now_ns)
                camera_publisher(picture, now_ns)
                count += 1
            if not loop or previous_ns is None or stopping():
                break
            frame_source = open_source(source, fps, topic, depth, stated)
        camera_publisher.flush()
    with_depth = f", with depth on {depth_publisher.topic}" if depth and depth_publisher else ""
    click.echo(f"Published {count} frames on {camera}{with_depth}.{frame_source.skip_report()}")
