cordon contain -- true

#: parse a synopsis @ cordon contain [
#: prints @ new held path
cordon contain -- sh -c ': > .envrc'
