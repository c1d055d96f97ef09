echo 'package a' > a.go && commit
cordon run -- sh -c 'echo >> a.go'

#: prints @ "last_run"
cordon run -- sh -c 'echo >> a.go' 2> /dev/null
cordon status --json
