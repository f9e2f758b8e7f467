"""Hand-written Hessians and Jacobians: their verdicts, and their wrong entries."""
