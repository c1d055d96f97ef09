needs ssh-agent ssh-add ssh-keygen
ssh-keygen -q -t ed25519 -N '' -f ~/key
eval "$(ssh-agent -a ~/agent)" && ssh-add ~/key
# In place of the server, ssh wants to see the key and then serves the project itself.
program ssh 'test "$1" = -G || { ssh-add -l >&2 && exec git upload-pack .; }'
git remote add origin git@github.com:org/app.git
