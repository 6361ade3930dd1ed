"""Synthetic scenes, and the training of the encoder's U-Net on them (5.1).

Start with `train`, the training loop, which uses the optimiser in `muon` and takes its data from `batches`. The scenes
come from `flat_scenes` (drawings) and `lit_scenes` (shaded solids). Both lay objects on a `canvas`, which keeps the
labels. `layout` and `solids` make the objects, `textures` and `shading` colour them, and `rooms` and `arms` add what
surrounds the table and what reaches over it.
"""
