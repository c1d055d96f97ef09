# The project that every page starts in, and what a page's set-up can call.

# needs skips the page on a machine without these programs.
needs() { for program; do command -v "$program" > /dev/null || { echo "$program"; exit 77; }; done; }

# configure adds its input to the user's configuration.
configure() { mkdir -p ~/.config/cordon && cat >> ~/.config/cordon/config.toml; }

# program makes a stand-in on PATH of a line of shell.
program() { printf '#!/bin/sh\n%s\n' "$2" > ~/../bin/"$1" && chmod +x ~/../bin/"$1"; }

commit() { git add -A && git commit -q --allow-empty -m "${1-more}"; }

# await repeats a command until it succeeds, for at most a minute.
await() { for _ in $(seq 600); do "$@" > /dev/null 2>&1 && return; sleep 0.1; done; "$@"; }

asked() { cordon approve --json | grep -q "$1"; }

# forge gives the project an origin, on the loopback server that stands in for GitHub.
forge() {
	git clone -q --bare . ~/forge/"$1"
	git -C ~/forge/"$1" config http.receivepack true
	git remote add origin "https://github.com/$1"
	configure <<-END
		[network]
		resolve = ["github.com=127.0.0.1", "api.github.com=127.0.0.1"]
		upstream_ca = ["$(dirname ~)/provider.pem"]
	END
}

# audited takes an audit up to its first finding.
audited() {
	printf '[audit]\nharness = "claude"\n' | configure
	cordon audit init
	cordon audit loop || test $? = 3
}

for agent in codex gemini opencode copilot; do program $agent 'exec claude "$@"'; done
# doctor asks every engine, and must not start the machine's own.
for engine in podman docker kubectl; do program $engine 'exit 1'; done
ANTHROPIC_BASE_URL=http://127.0.0.1:11434
ANTHROPIC_API_KEY=made-up-key-0123456789 OPENAI_API_KEY=made-up-key-1234567890 GEMINI_API_KEY=made-up-key-2345678901

mkdir ~/shop && cd ~/shop
printf 'add() {\n\techo $(($1 - $2))\n}\n' > calc.sh
git init -q && commit first

#: parse it needs cordon's source @ go test ./e2e
#: parse it needs cordon's source @ go test ./internal
#: parse it needs cordon's source @ go test ./bench
#: parse it needs cordon's source @ go test -tags
#: parse it needs cordon's source @ go vet
#: parse it needs cordon's source @ go run ./
#: parse it needs cordon's source @ ./cmd/cordon
