package check

func ownOutputs(string) []string { return nil }
