"""The files of `--data`: JSON, NumPy archives and tables."""
