"""From files and definitions to Skill and Agent values."""
