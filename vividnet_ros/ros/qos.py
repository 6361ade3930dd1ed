"""Quality of service for each kind of topic."""

from rclpy.qos import DurabilityPolicy, QoSProfile

# State that is published whole, and that a latecomer must get.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Ten seconds of a camera's observations, so that memory loses none while it stores a long prediction.
BACKLOG = QoSProfile(depth=300)
# The same ten seconds, held for a memory node that has been restarted or cut off.
HISTORY = QoSProfile(depth=300, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EVENTS = QoSProfile(depth=50)
NEWEST = QoSProfile(depth=1)
# With room for the newest of each camera.
RECENT = QoSProfile(depth=8)
