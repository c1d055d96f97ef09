needs curl perl

#: before @ curl -s localhost
await cordon run -- curl -s localhost:3000
#: types @ cordon shell
$ => "exit\n"
#: prints @ is live under another policy
cordon up
cordon run --allow example.com -- true || test $? = 125
cordon down
#: prints @ "warm": true
cordon run -- sh -c 'echo ready; sleep 300' > ~/running 2>&1 &
await grep -q ready ~/running
cordon status --json | jq .live
