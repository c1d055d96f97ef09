package redteam

func parentOf(int) int { return 0 }
