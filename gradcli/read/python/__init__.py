"""Python's statements and rules: names, scopes, helpers, lists, and arrays that share memory."""
