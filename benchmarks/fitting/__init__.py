"""What `fit.py` needs to fit the weights. Nothing here measures the product."""
