forge me/app.git
printf 'allow = ["github.com"]\n[approvals]\neffects = true\ntimeout = "5m"\n[[rule]]\naction = "exec"\nmatch = "git push*"\ndecision = "allow"\n' | configure
commit
cordon run -- git push origin main &
await asked git-receive-pack

#: varies 412 @ cordon approve
