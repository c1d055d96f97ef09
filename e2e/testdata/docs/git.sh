echo 'package shop' > parser.go && commit
cordon run -- sh -ec 'echo >> parser.go; git commit -qam "Fix the parser"; git branch try; touch NOTES'
