"""Reports to tables, JSON, Markdown and pictures."""
