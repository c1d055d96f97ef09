needs curl
forge org/app.git
printf '#!/bin/sh\n' > agent && chmod +x agent

#: parse it dials a private network @@ git.corp.example
#: prints @ Blocked by
cordon run -- curl -s http://example.com:443/
