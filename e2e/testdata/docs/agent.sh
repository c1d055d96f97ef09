needs jq
unset ANTHROPIC_API_KEY OPENAI_API_KEY

#: types @ secret set
ANTHROPIC_API_KEY => "made-up-key-0123456789\n"
#: types @ # a conversation
> => "\x04"
#: prints @ "conversation"
git checkout -q .
cordon agent -p 'Mend the sum.' --json 2> /dev/null
#: before @ cordon work
cordon discard
printf '[checks.test]\nrun = ["go", "test", "./..."]\n' > cordon.toml
commit
