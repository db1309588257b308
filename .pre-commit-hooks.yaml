- id: belay-validate
  name: belay validate
  description: Validate run bundles. It builds Belay, which takes a few minutes once.
  entry: belay validate --kind run-bundle --
  language: rust
  files: (^|/)runs/archive/[^/]+\.json$

- id: belay-validate-system
  name: belay validate
  description: Validate run bundles with the belay on PATH.
  entry: belay validate --kind run-bundle --
  language: system
  files: (^|/)runs/archive/[^/]+\.json$
