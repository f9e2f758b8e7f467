"""Programs as graphs: their nodes, their shapes, and patterns over them."""
