#!/bin/sh
# Fills an empty home by using cordon. See README.md. $1 is a scripted model's URL.
set -eu

# project makes a repository with a bug, and a check that fails for it.
project() {
	mkdir ~/"$1" && cd ~/"$1"
	printf 'add() {\n\techo $(($1 - $2))\n}\n\nhalf() {\n\techo $(($1 / 3))\n}\n' > calc.sh
	printf '[checks.sum]\nrun = ["sh", "-c", ". ./calc.sh; test $(add 2 3) = 5"]\n' > cordon.toml
	git init -q --template=
}
commit() { git add -A && git commit -q -m first; }
await() { for _ in $(seq 200); do "$@" > /dev/null && return; sleep 0.1; done; "$@"; }
asked() { cordon approve --json | grep -q '"subject"'; }

mkdir -p ~/.config/cordon
cat > ~/.config/cordon/config.toml <<'END'
[telemetry]
file = "~/events.jsonl"

[[rule]]
action = "exec"
match = "uname -s"
decision = "ask"

[audit.roles]
planner = ["sh", "-c", "cordon report pass --title arithmetic calc.sh"]
auditor = ["sh", "-ec", '''
cordon report finding --at calc.sh:2 --quote '$1 - $2' --title 'add subtracts' --severity major --body 'It gives -1 for 2 and 3.'
cordon report finding --at calc.sh:6 --quote '$1 / 3' --title 'half gives a third' --severity minor
cordon report coverage''']
remediator = ["sh", "-ec", '''
case $CORDON_FINDING in F-0001) sed -i 's/ - / + /' calc.sh ;; *) sed -i 's,/ 3,/ 2,' calc.sh ;; esac
cordon report fix "$CORDON_FINDING"''']
verifier = ["sh", "-c", 'cordon report verdict "$CORDON_FINDING" closed']
END
printf made-up-for-a-test | cordon secret set SAMPLE --file
cordon secret set FETCHED --command 'echo also-made-up'

# An apply to undo, and then changes of each kind with a verdict on them.
project shop
seq 20 > list; seq 100 140 > old-name; echo gone > gone; echo before > applied
mkdir folder && echo a > folder/a
cat >> cordon.toml <<'END'

[volumes.cache]
path = "~/cache"

[[setup]]
name = "once"
run = ["sh", "-c", "echo ran >> ~/setups"]
END
commit
cordon trust --yes
cordon run -- sh -ec 'echo after > applied; echo kept > ~/cache/file; echo said'
cordon apply
cordon run -- sh -ec 'sed -i "s/ - / + /" calc.sh; sed -i 1s/.*/box/ list; rm gone; mv old-name new-name
	rm -r folder; mkdir folder; echo b > folder/b; ln -s list link; printf "\0\1" > "café.bin"; chmod +x calc.sh'
cordon check

# A commit in a box, the copying workspace, a removed box, and a standing approval.
project library && commit
cordon run -- sh -ec 'echo new > committed; git add committed; git commit -q -m "Made in a box"'
cordon run -b copied --copy -- sh -ec 'echo copy > copied; rm calc.sh'
cordon run -b removed -- true
cordon rm removed
cordon approve --wait --json > /dev/null & listener=$!
await sh -c 'cordon run -b asks -- uname -s 2> /dev/null' & asker=$!
await asked
cordon approve "$(cordon approve --json | sed -n 's/.*"id": *"\([0-9a-f]*\)".*/\1/p')" --always
wait $asker
kill $listener
cordon export ~/evidence.tar.gz

# A conversation, in which the model mends the sum and leaves a note.
project chat && commit
cordon agent --provider anthropic --model scripted --base-url "$1" -p 'Mend the sum.'

# An audit with one finding fixed and not yet verified, and one that waits.
project audited && commit
cordon audit init
cordon audit loop || test $? = 3
cordon audit triage F-0001 accept --note 'A real one.'
cordon audit next

mkdir ~/.claude
printf '{\n    "theme": "dark"\n}\n' > ~/.claude/settings.json
cordon install claude
cordon skill install claude status
cordon shim install hostname

# Work that is complete, and work whose supervisor is killed in the first turn.
project tasks && commit
cordon work advice --propose sh 'Read the tests first.'
cordon work -b finished 'Mend the sum' -- sh -c 'sed -i "s/ - / + /" calc.sh'
cordon work 'Mend the sum' -- sh -c 'test -e begun || { touch begun; sleep 600; }; sed -i "s/ - / + /" calc.sh' > /dev/null 2>&1 & worker=$!
await sh -c 'test -e ~/.local/state/cordon/boxes/tasks-*/default/changes/upper/begun'
kill -KILL $worker
