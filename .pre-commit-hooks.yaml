- id: promptkit-lint
  name: promptkit lint
  description: Check skills and agents.
  entry: promptkit lint
  language: python
  # One file's change can break another's routing or links, so the whole project is checked.
  pass_filenames: false
  files: (^|/)(skills|agents)/|(^|/)SKILL\.md$|^pyproject\.toml$
