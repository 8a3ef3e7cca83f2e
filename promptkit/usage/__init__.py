"""What was injected into each request: the record, and the observers that ship."""
