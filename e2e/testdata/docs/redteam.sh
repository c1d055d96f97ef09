#: exits 1 @ --workspace direct
#: parse it needs an engine and an image @ --backend container
#: before @ REDTEAM.md
program claude "grep '^    cordon' REDTEAM.md | sh"
