"""From a graph to Python source, and running that source."""
