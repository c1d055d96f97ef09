version: "2"

run:
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - cordon/internal/sys/unix.Close
        - cordon/internal/fsx.Release
    gocritic:
      disabled-checks: [appendAssign]
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true # some apply to one architecture only
    # Imports point down the picture in ARCHITECTURE.md, and never back.
    depguard:
      rules:
        only-main-imports-cli:
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny:
            - { pkg: cordon/internal/cli, desc: the command line is the top }
        only-clients-import-box:
          files: ["**/internal/**", "!**/internal/{cli,box,doctor,redteam,check,work,audit,agent,web}/**"]
          deny:
            - { pkg: cordon/internal/box, desc: box is above the parts that it joins }
        parts-know-no-sandbox:
          files:
            - "**/internal/{change,commits,egress,fsx,git,hostrule,journal,policy,replica,review,secret,torn}/**"
          deny:
            - { pkg: cordon/internal/backend, desc: this part works the same on every backend }
            - { pkg: cordon/internal/guest, desc: this part works the same on every backend }
            - { pkg: cordon/internal/view, desc: this part works the same on every backend }
        view-is-data:
          files: ["**/internal/view/**"]
          deny:
            - { pkg: cordon/internal/backend, desc: a view says what and not how }
            - { pkg: cordon/internal/guest, desc: a view says what and not how }
        guest-stays-small:
          files: ["**/internal/{guest,wire,backend/native/clone}/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys/unix, cordon/internal/wire, cordon/internal/guard, cordon/internal/census, cordon/internal/backend/native/clone]
  exclusions:
    presets: [std-error-handling]
    rules:
      # It only forwards to x/sys/unix, under the names that are documented there.
      - { path: internal/sys/unix/, linters: [revive], text: "^(exported|var-naming):" }
      # These only fail, under names that the Linux files document.
      - { path: _windows\.go$, linters: [revive], text: "^(exported|var-naming):" }
      # Without cgo there is no other way to these calls.
      - { path: _darwin\.go$, linters: [staticcheck], text: "SA1019: .*unix\\.SYS_" }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
