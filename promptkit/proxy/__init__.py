"""The proxy that adds skills to the requests of an app in any language."""
