"""The hook that adds skills to the prompts of Claude Code and Codex."""
