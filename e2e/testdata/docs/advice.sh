held=~/.config/cordon/heldout/sum
mkdir -p $held/project && cp calc.sh $held/project
echo 'Mend the sum.' > $held/goal.md
printf '[checks.test]\nrun = ["make", "test"]\n' | tee $held/cordon.toml > cordon.toml
commit

#: as @ work advise
cordon work 'Mend the sum.' -- sh -ec "claude; eval \"\$0\"" "$example"
#: before @ work promote
id=$(cordon work advice | grep -B1 'Read the tests' | grep -oE '[0-9a-f]{12}' | tail -n 1)
#: as @ 3f9a1c07be42
eval "${example/3f9a1c07be42/$id}"
#: types @ work promote
[y/N] => "y\n"
