"""How the default profile uses depth: it reads raised things as their footprints, with their heights.

Start at `merging`, which combines these with the flat things that the U-Net finds in the colour picture.
"""
