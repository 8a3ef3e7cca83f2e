"""The proxy, the playground and the MCP server: thin layers over a Kit."""
