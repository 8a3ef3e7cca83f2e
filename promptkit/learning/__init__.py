"""Fit a matcher to an app's labelled requests, with NumPy alone."""
