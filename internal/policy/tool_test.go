package policy

import (
	"testing"

	"cordon/internal/hostrule"
)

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

func TestAPluginsGrantsAreItsOwnAndAreCapped(t *testing.T) {
	bind := func(spec string) []Binding {
		var b Binding
		if err := b.UnmarshalText([]byte(spec)); err != nil {
			t.Fatal(err)
		}
		return []Binding{b}
	}
	own := Layer{
		Secrets: SecretKeys{Bind: bind("AGENTS@a.test"), Expose: []Exposure{{Name: "RAW"}}},
		MCP:     map[string]*Plugin{"db": {Run: []string{"db"}, Allow: []AllowRule{"db.test"}, HostPort: []Port{5432}, Secrets: bind("DB@db.test")}},
	}
	machine := Layer{Role: Machine, Network: NetworkKeys{Allow: []AllowRule{"a.test"}, HostPort: []Port{80}}, Secrets: SecretKeys{Bind: bind("AGENTS@a.test")}}
	db, _ := hostrule.ParseTarget("db.test", 443)
	for want, layers := range [][]Layer{{own, machine}, {own}} {
		p, err := Merge("/p", "/h", layers...)
		if err != nil {
			t.Fatal(err)
		}
		q, err := p.ForPlugin("db")
		if err != nil {
			t.Fatal(err)
		}
		reached := q.Network.Check(db).Allowed
		if reached != (want == 1) || len(q.HostPorts) != want || len(q.Secrets) != want || len(q.Exposed) != 0 || want == 1 && q.Secrets[0].Name != "DB" {
			t.Errorf("want %d of each: %t, %v, %v, %v", want, reached, q.HostPorts, q.Secrets, q.Exposed)
		}
		if hosts, _, _ := p.Network.Describe(); len(hosts)+len(p.HostPorts) != 0 || len(p.Secrets) != 1 {
			t.Errorf("the agent has %q, %v, %v", hosts, p.HostPorts, p.Secrets)
		}
	}
}
