"""Code that the benchmarks and the tests share.

Start with `report`, which prints each benchmark's figures. `worlds`, `taught_objects`, `histories`, `pool_table`,
`mujoco_table` and `record_gym` make input whose ground truth is known. `instance_learner` and `scripted_operator` drive
teaching, and `running_nodes` starts the ROS nodes. `opencv_peer` and `bare_node` are peers: the baselines that a
benchmark compares with.
"""
