"""Quality of service for each kind of topic."""

from rclpy.qos import DurabilityPolicy, QoSProfile

# State that is published whole, and that a latecomer must get.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Ten seconds of a camera's observations, so that memory loses none while it stores a long prediction.
BACKLOG = QoSProfile(depth=300)
EVENTS = QoSProfile(depth=50)
NEWEST = QoSProfile(depth=1)
