- id: accel-lint
  name: accel-lint
  description: Find what ties a PyTorch project to NVIDIA, and with --fix rewrite it.
  entry: accel-lint
  language: python
  # No list of types covers .hip sources, requirements files and scripts; accel-lint passes over files with no rules.
  types: [text]
  # accel-lint has its own worker pool, and one fix may change several files.
  require_serial: true
