#: as @ first terminal
program agent 'sed -i "s/ - / + /" calc.sh; echo ready; exec sleep 300'
cp ~/../bin/agent ~/../bin/claude
eval "$example" > ~/first-terminal 2>&1 &
await grep -q ready ~/first-terminal
#: as @ --digest
eval "${example/…/$(cordon diff 2>&1 | grep -oE '[0-9a-f]{64}$')}"
