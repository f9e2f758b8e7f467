"""The chain rule a stage at a time: what there is to say, and how it looks in a terminal."""
