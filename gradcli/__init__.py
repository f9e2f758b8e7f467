"""Write backprop code line by line, and check any gradient."""
