program some-editor 'npm ci && "$SHELL" -c "test -e /run/cordon/bin/cordon"'
program pytest true
