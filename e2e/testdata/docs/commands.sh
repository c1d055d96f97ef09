#: before @ git push origin agent
configure <<< "$example"
#: prints @ refused by policy
cordon run -- sh -c 'git push --force; test $? = 126'
