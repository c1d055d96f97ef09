echo '{}' > package.json

#: types @ cordon trust
[y/N] => "y\n"
