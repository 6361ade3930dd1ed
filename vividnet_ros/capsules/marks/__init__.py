"""Trainable primitives (5.1), which read marks printed on objects, such as digits, with a classical capsule network.

To read a mark, `ink` separates the print from the object's colour, `classifier` runs the network of `capsnet` on it at
twelve rotations, and `tracing` turns the decoder's drawing into an outline. `reader` joins these steps behind the
plug-in interface, and is the file to start with.

`mark_training` trains a classifier on a `dataset`, using `augmentation` and `optimisation`. `weights` stores it.
"""
