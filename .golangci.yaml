version: "2"

run:
  build-tags: [interop]

linters:
  default: none
  enable:
    - errcheck
    - errorlint
    - govet
    - ineffassign
    - misspell
    - nolintlint
    - staticcheck
    - unconvert
    - unused
  settings:
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Storage is the one place where a failed Close can mean lost data.
      - linters: [errcheck]
        path-except: ^internal/store/
        text: '\.Close` is not checked'
      - linters: [errcheck]
        path: _test\.go$
        text: '\.Close` is not checked'
      - linters: [errcheck]
        text: '`fmt\.Fprint(f|ln)?` is not checked'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
