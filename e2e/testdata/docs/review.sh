cordon run claude
EDITOR=code
for editor in code meld; do program $editor 'for path; do :; done; test -e "$path"'; done

#: excuse a picture of the screen @ y/n hunk
