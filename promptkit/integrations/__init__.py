"""One thin module for each SDK or framework. None is imported until it is used."""
