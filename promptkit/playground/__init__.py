"""The local web page that shows why a request gets its skills."""
