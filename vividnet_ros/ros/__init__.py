"""The ROS 2 layer: five thin nodes around the library, and the clients that call them.

`nodes/` holds the nodes, and `nodes/base.py` is the place to start reading. `camera/` subscribes to the perception
node's inputs, `conversions/` translates messages, `client/` calls the running nodes, and `launching/` starts them.
The modules beside them are shared.
"""
