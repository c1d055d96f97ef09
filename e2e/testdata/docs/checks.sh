#: before @ min_tests = 20
echo "$example" > cordon.toml && commit
#: prints @ "verified": true
cordon check --json 2> /dev/null
#: prints @ checks: not verified
printf '[checks.lint]\nrun = ["true"]\n' >> cordon.toml && commit
cordon run -- touch NOTES
cordon check
echo >> calc.sh
cordon check lint
cordon status
