"""Small pymunk worlds for pre-training, the demo and tests. They never answer a query."""
