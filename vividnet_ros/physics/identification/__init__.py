"""System identification: learns the physics model from clips of watched motion.

Start at `learner`, and then read `model_fitting`, which runs the steps. `kind_clustering` groups tracks by look.
`track_history` and `joint_fitting` find what is solid, what pushes and what is held by a joint. `free_flight` and
`force_model` find which forces act. `parameter_fitting` refines all parameters through roll-outs, `residual_fitting`
trains the networks on what those leave unexplained, and `validation` tests the result on held-out clips. A table with
cushions is first measured directly by `rolling_laws`. For solids, `solid_windows` cuts the clips up, and
`solid_fitting` fits their materials on MuJoCo.

In a running system, `learning_schedule` decides when to learn, and `worker` does it in a subprocess. The outcome is
reported as a `study.Study`.
"""
