"""Tools for the people who write skills and agents."""
