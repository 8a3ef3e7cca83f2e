"""Where the files of skills and agents come from."""
