version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - errorlint
    - revive
  exclusions:
    presets:
      # Closing and printing, whose errors nobody can act on.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
