touch slow-learner
printf '[checks.test]\nrun = ["go", "test", "./..."]\n' > cordon.toml
commit

#: varies x5i6rwg2 @ cordon work
