"""Which values take a gradient, and where the code leaves the gradient of each."""
