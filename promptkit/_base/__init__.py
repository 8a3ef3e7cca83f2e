"""Plumbing that knows nothing of requests: files, Markdown, the disk cache and threads."""
