printf '[network]\nallow = ["@npm"]\n\n[run]\nenv = ["NPM_TOKEN"]\n[files]\nhide = [".env"]\n' > cordon.toml
printf '# mine\n\n[limits]\ntimeout = "2h"\n' | configure

#: types @ cordon trust
[y/N] => "n\n"
#: exits 1 @ cordon trust
