unset ANTHROPIC_API_KEY OPENAI_API_KEY

#: types @ secret set
ANTHROPIC_API_KEY => "made-up-key-0123456789\n"
#: types @ "fix the failing test"
> => "\x04"
#: types @ qwen3
> => "\x04"
