# call has the server do what a client asks of one tool.
call() {
	printf '%s\n' '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "docs", "version": "1"}}}' \
		'{"jsonrpc": "2.0", "method": "notifications/initialized"}' \
		'{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "run", "arguments": {"command": "'"$1"'"}}}' > ~/calls
	rm -f ~/replies
	{ cat ~/calls; await grep -q '"id":2' ~/replies; } | cordon mcp > ~/replies
	jq -r 'select(.id == 2) | .result.content[].text' ~/replies
}
needs jq

#: excuse Codex's configuration, not cordon's @ [mcp_servers.cordon]
#: prints @ job 3: exit 2
call 'make tset'
#: varies 3 @ job 3: exit 2
#: prints @ are cut here
call 'echo many numbers:; seq 30000' | grep cordon
