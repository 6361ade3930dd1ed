"""One module for each node. They wire the library to topics and services, and hold no logic."""
