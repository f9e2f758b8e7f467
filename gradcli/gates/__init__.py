"""One record for each function of the language."""
