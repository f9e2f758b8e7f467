- id: gradcli
  name: gradcli check
  description: Check the gradients of changed .grad files.
  entry: gradcli check
  language: python
  files: \.grad$
  require_serial: true

- id: gradcli-targets
  name: gradcli check (pyproject.toml)
  description: Check the targets under [tool.gradcli]. Python targets are imported and run.
  entry: gradcli check
  language: python
  files: (\.py|\.grad|pyproject\.toml)$
  pass_filenames: false
