"""The physics model, which holds all that is learnt or stated of the world's laws, and its application to a scene.

Start with `physics_model.py`, the data itself. `bodies` applies a model to one scene and gives its rigid bodies, with
the help of `kind_matching`, `joint_matching`, the user's `statements` and `cushion_defaults`.
`property_report` lists the model for the user, and `model_codec` and `model_store` keep it on disk.
"""
