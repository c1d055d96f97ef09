#: parse a synopsis @ cordon run [flags]
#: parse it needs a user's systemd @ systemd-run
