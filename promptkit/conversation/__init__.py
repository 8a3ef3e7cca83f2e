"""The three request formats, and the replay of earlier injections."""
