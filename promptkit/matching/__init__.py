"""From text to ranked matches. Nothing here knows what a skill is."""
