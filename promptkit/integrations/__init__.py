"""Adapters for SDKs and frameworks. None is imported until it is used."""
