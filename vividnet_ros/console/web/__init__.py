"""The web console: one page, and the server between it and the nodes."""
