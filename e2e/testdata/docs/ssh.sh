needs ssh-agent ssh-add ssh-keygen
ssh-keygen -q -t ed25519 -N '' -f ~/key
SSH_AUTH_SOCK=~/agent
ssh-agent -D -a "$SSH_AUTH_SOCK" &
await ssh-add ~/key
# In place of the server, ssh wants to see the key and then serves the project itself.
program ssh 'test "$1" = -G || { ssh-add -l >&2 && exec git upload-pack .; }'
git remote add origin git@github.com:org/app.git
