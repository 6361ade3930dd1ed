"""Intuitive physics (chapter 6): learns how bodies move from watching them, and predicts their motion.

`model/` holds what is learnt or stated, and turns a scene into bodies. `estimation/` estimates the bodies' states from
recent frames, and `planar/` simulates them with the interaction network, or `spatial/` with MuJoCo. `prediction/` uses
these to roll out a planner's actions, and `identification/` uses them to learn the model.
Start with `prediction/predictor.py`.
"""
