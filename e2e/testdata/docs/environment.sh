needs perl
echo '{}' | tee package.json > package-lock.json

#: before @ [tasks.test]
echo "$example" > cordon.toml && commit
#: types @ cordon trust
[y/N] => "y\n"
#: before @ volume rm
cordon down
