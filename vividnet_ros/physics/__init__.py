"""Intuitive physics (chapter 6): bodies, their contacts, and the interaction network that moves them."""
