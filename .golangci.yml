version: "2"

run:
  build-tags: [interop]

linters:
  default: standard
  enable: [errorlint, lll, misspell, nolintlint, revive, unconvert, wastedassign]
  settings:
    errcheck:
      # Writing to the terminal has no better place to report its failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 140

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
