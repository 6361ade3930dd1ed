"""The interaction network at work (6.1): many scenes of rigid bodies, stepped together."""
