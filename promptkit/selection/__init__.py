"""Which agent and skills a request may see, which it gets, and why."""
