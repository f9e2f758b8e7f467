"""Closed forms: a gradient of the graph as one formula over the inputs."""
