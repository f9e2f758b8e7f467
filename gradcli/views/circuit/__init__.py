"""A report as a circuit: its parts and wires, their layout, and three ways to draw them."""
