"""Where a wrong gradient goes wrong, and why."""
