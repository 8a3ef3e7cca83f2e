"""Answer tests: send each case to a model, check what it says, and compare ways of prompting."""
