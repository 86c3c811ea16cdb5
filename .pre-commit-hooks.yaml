- id: referee-lint
  name: referee lint
  description: Stop a commit that breaks an agent skill or its plugin.
  entry: referee lint
  args: [--base, HEAD]
  language: python
  pass_filenames: false
  always_run: true # A commit that only deletes a file can break a link to it.
  stages: [pre-commit]
