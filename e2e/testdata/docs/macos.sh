#: parse it needs a Mac @ cordon run
#: excuse a program of macOS @ log stream
