needs curl
forge org/app.git
program gh 'curl -fsS -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/repos/org/app/pulls'
PGPASSWORD=made-up-password
SERVICE_ACCOUNT='{"key": "made up"}'
printf '#!/bin/sh\ntest -n "$PGPASSWORD"\n' > migrate
printf '#!/bin/sh\ngrep -q "made up" ~/key.json\n' > deploy
chmod +x migrate deploy

#: types @ secret set
GITHUB_TOKEN => "made-up-token-0123456789\n"
#: excuse the form of one flag's value @ --secret NAME@HOST
