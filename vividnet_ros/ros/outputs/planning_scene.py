"""Keeps MoveIt's planning scene in step with what the cameras see."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.outputs.collision_bodies import Body, object_body, table_body
from vividnet_ros.perception.outputs.collision_updates import CollisionUpdates, Grasp
from vividnet_ros.perception.outputs.poses import reported
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.matching_subscription import check_topic
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import scenes, standard
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.outputs.target_frame import PlacedScene

# The seconds between updates. MoveIt locks its scene for each message, so the camera's rate would hold up its planning.
_UPDATE_EVERY_S = 0.1
# How long an update waits for MoveIt's account of its scene before it asks again.
_REPLY_WAIT_S = 2.0
# After an object is attached or detached, replies are disregarded for this long, since they may be from before.
_ATTACHING_S = 0.5
# MoveIt is taken to refuse the objects after this many replies in a row that have none of them.
_MAX_REFUSALS = 20


class PlanningScenePublisher:
    """Publishes `CollisionObject`s whose ids start with `prefix`, on the executor's thread and off the frames' path.

    Where MoveIt serves `get_planning_scene`, each update starts from its reply. So neither a restart of either side nor
    a lost message leaves the two apart. `trouble` says if MoveIt takes none of what it is sent.
    """

    def __init__(self, node: BaseNode, prefix: str, tf: TfPoses) -> None:
        from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningSceneComponents
        from moveit_msgs.srv import GetPlanningScene

        within = (namespace := node.settings["moveit_namespace"]) and namespace.rstrip("/") + "/"
        check_topic(f"{within}collision_object")
        self._node, self._prefix, self._tf = node, prefix, tf
        self._own_id = re.compile(re.escape(prefix) + r"(\d+|table\d?)")
        self._scenes: dict[str, PlacedScene] = {}
        self._is_current, self._refusals, self.trouble = False, 0, ""
        self._updates, self._listeners = CollisionUpdates(), 0
        self.publisher = node.create_publisher(CollisionObject, f"{within}collision_object", qos.BACKLOG)
        node.listen(AttachedCollisionObject, f"{within}attached_collision_object", self._on_attachment, qos.EVENTS)
        self._client = node.create_client(GetPlanningScene, f"{within}get_planning_scene")
        self._request = GetPlanningScene.Request()
        self._request.components.components = (
            PlanningSceneComponents.WORLD_OBJECT_NAMES | PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
        )
        self._reply: Any = None
        self._asked_s = self._attached_s = 0.0
        self._timer = node.every(_UPDATE_EVERY_S, self._update, "an update of MoveIt's scene")
        self._timer.cancel()

    def refresh(self) -> None:
        """Runs the updates only while something subscribes. Call it regularly."""
        before, self._listeners = self._listeners, self.publisher.get_subscription_count()
        if self._listeners > before:
            self._updates.resend()
        if not self._listeners:
            self.stop()
            self._scenes = {}
        elif self._timer.is_canceled():
            self._timer.reset()

    def follow(self, table: str, scene: PlacedScene) -> None:
        """Takes a camera's newest scene, under its table's name. Any thread may call it."""
        self._scenes[table], self._is_current = scene, True

    def stop(self) -> None:
        """Sends no more until the next `refresh` and the next scene. The planning scene stays as it is."""
        self._timer.cancel()
        self._is_current, self._refusals, self.trouble = False, 0, ""

    def _update(self) -> None:
        if not self._is_current:
            return
        if self._reply and not self._reply.done():
            if time.monotonic() < self._asked_s + _REPLY_WAIT_S:
                return
            self._client.remove_pending_request(self._reply)
            self._reply = None
        if self._client.service_is_ready():
            self._reply, self._asked_s = self._client.call_async(self._request), time.monotonic()
            self._reply.add_done_callback(self._node.guarded(self._on_reply, "MoveIt's planning scene"))
        else:
            self._send([])

    def _on_reply(self, reply: Any) -> None:
        if reply.cancelled() or not self._is_current or time.monotonic() < self._attached_s + _ATTACHING_S:
            return
        scene = reply.result().scene
        attached = [each.object for each in scene.robot_state.attached_collision_objects]
        in_world, held = self._own(scene.world.collision_objects), self._own(attached)
        self._note_refusal(self._updates.has_sent and not in_world)
        self._updates.correct(in_world, held)
        self._send([each for each in attached if each.id in held])

    def _note_refusal(self, is_refused: bool) -> None:
        self._refusals = self._refusals + 1 if is_refused else 0
        if self._refusals < _MAX_REFUSALS:
            self.trouble = ""
        elif not self.trouble:
            frames = ", ".join(sorted({each.frame_id for each in self._scenes.copy().values()}))
            self.trouble = f"MoveIt takes no collision object. Does it know the frame {frames}? Set target_frame"
            self._node.warn_once(self.trouble)

    def _own(self, objects: list[Any]) -> list[str]:
        return [each.id for each in objects if self._own_id.fullmatch(each.id)]

    def _on_attachment(self, message: Any) -> None:
        attached, self._attached_s = message.object, time.monotonic()
        if attached.operation != attached.REMOVE:
            for name in self._own([attached]):
                self._updates.hold(name)
        elif attached.id:
            self._updates.release([attached.id])
        else:
            self._updates.release_all()

    def _send(self, attached: list[Any]) -> None:
        if not (newest := self._scenes.copy()):
            return
        bodies = dict[str, Body]()
        for table, (scene, frame_id, to_target) in newest.items():
            if self._node.settings["moveit_table"]:
                bodies[self._prefix + table] = table_body(scene, frame_id, to_target)
            for item in reported(scene):
                bodies[f"{self._prefix}{item.track}"] = object_body(item, scene, frame_id, to_target)
        stamp = scenes.to_time(max(each.scene.stamp_ns for each in newest.values()))
        grasps = [
            grasp for each in {each.frame_id for each in newest.values()} for grasp in self._grasps(attached, each)
        ]
        for update in self._updates.updates(bodies, grasps):
            self.publisher.publish(standard.to_collision_object(update, stamp))

    def _grasps(self, attached: list[Any], frame_id: str) -> Iterator[Grasp]:
        """Yields the sphere round each attached object whose link TF places."""
        for held in attached:
            with suppress(VividNetError):
                self._tf.require("following a held object", "It may be added to the scene a second time")
                pose = self._tf.pose(frame_id, held.header.frame_id, None) @ standard.from_pose(held.pose)
                yield Grasp(pose[:3, 3], standard.bounding_radius(held))
