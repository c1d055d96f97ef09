package policy

import "testing"

func TestToolRules(t *testing.T) {
	p, err := Merge("/p", "/h", Layer{Rules: []Rule{
		{Tool, "Bash", Ask}, {Tool, "bash  go test*", Allow}, {Tool, "*_file ./.env*", Deny}, {Tool, "read_file .env.example", Allow},
		{Tool, "mcp__db__*", Deny}, {Tool, "bash ./x", Allow},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for call, want := range map[[2]string]Decision{
		{"bash", "ls"}: Ask, {"bash", "go test ./..."}: Allow, {"bash", "x"}: Ask, {"bashful", ""}: Allow,
		{"read_file", ".env.example"}: Deny, {"write_file", "a/.env"}: Allow, {"mcp__DB__drop", "{}"}: Deny, {"fetch", "x_file .env"}: Allow,
	} {
		if got := p.DecideTool(call[0], call[1]); got.Decision != want {
			t.Errorf("%q: got %v, want %s", call, got, want)
		}
	}
	if _, err := Denying(Tool, "Bash(ls)", ""); err == nil {
		t.Error("a rule that could never match was taken")
	}
}

func TestAProjectNeedsTrustForPluginsAndRedaction(t *testing.T) {
	for role, want := range map[Role]int{Untrusted: 0, Trusted: 1} {
		p, err := Merge("/p", "/h", Layer{
			Role: role, MCP: map[string]*Plugin{"db": {Run: []string{"db"}}}, Secrets: SecretKeys{Redact: []SecretName{"KEY"}},
			Rules: []Rule{{Tool, "bash", Deny}},
		})
		if err != nil || len(p.Config.MCP) != want || len(p.Config.Secrets.Redact) != want || p.DecideTool("bash", "").Decision != Deny {
			t.Errorf("role %d: %+v, %v", role, p.Config, err)
		}
	}
}
