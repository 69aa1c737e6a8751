- id: cassette-lint
  name: cassette lint
  description: Finds fixtures that diverge, loop or can never be served, and faults in tapes.
  entry: cassette lint
  language: python
  # Fixtures hide one another across files, so the hook takes whole folders.
  args: [fixtures]
  pass_filenames: false
  files: (?i)\.(json|ya?ml|har)(\.gz)?$

- id: cassette-scrub
  name: cassette scrub --check
  description: Refuses a commit whose tapes hold a secret.
  entry: cassette scrub --check
  language: python
  files: (?i)(^|/)(\w*cassettes|tapes)/.*\.(json|ya?ml|har)(\.gz)?(\.partial|\.bak\d*)?$
