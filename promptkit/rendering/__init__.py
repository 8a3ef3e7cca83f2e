"""From chosen skills to a block of prompt text that fits a budget."""
