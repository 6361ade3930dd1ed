"""Meta-learning (5.3): asks the operator about unknown objects, and turns the answers into knowledge.

Start with `agent`, which runs that loop. `questions/` decides what to ask, `answers/` turns an answer into a lesson,
and `editing/` lists and changes what has been taught. Learning the physics is separate, in `physics/identification/`.
"""
