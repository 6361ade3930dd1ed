"""A minimal rclpy node, as a baseline for the five nodes. It republishes frames' headers and serves an empty call."""

import rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Empty

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("bare")
    headers = node.create_publisher(Header, "/bare/headers", 1)
    node.create_subscription(Image, "/bare/eye", lambda image: headers.publish(image.header), 1)
    node.create_service(Empty, "/bare/call", lambda _, reply: reply)
    rclpy.spin(node)
