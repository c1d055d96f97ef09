package control

func isTrusted(int) bool { return false }
