"""Immutable snapshots of assets and their indexes, and how they are kept up to date."""
