#: parse it downloads the real agents @@ .ci/agents
