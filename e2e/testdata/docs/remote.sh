#: as @ --listen
eval "$example" > ~/worker 2>&1 &
await grep 'serving on' ~/worker
#: as @ worker invite
code=$(eval "$example" | grep -o 'cordon1-[^ ]*' | head -n 1)
#: as @ worker pair
example=${example/build.example.com/127.0.0.1}
eval "${example/cordon1-.../$code}"
#: before @ "nonce"
needs jq
#: prints @ "nonce"
cordon log --json | jq -r 'select(.type == "assertion") | .statement'
