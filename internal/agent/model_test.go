package agent

import (
	"strings"
	"testing"

	"cordon/internal/box"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// To choose a model opens no connection.
func TestAConversationDoesNotStrayToAProvider(t *testing.T) {
	const flag = "http://localhost:1/v1?pass=word"
	kept := new(model).urlToKeep(flag)
	b := &box.Box{Project: new(box.Project), Policy: new(policy.Policy), Path: logOf(t,
		journal.Agent{Conversation: "a", Format: format, Provider: "openai", Host: "localhost:1", BaseURL: kept, Model: "m"},
		journal.Prompt{Conversation: "a", From: journal.FromUser, Text: "private"},
	)}
	b.Host.Config, b.Host.Environ = t.TempDir(), []string{"OPENAI_API_KEY=made-up"}
	t.Setenv("OPENAI_API_KEY", "made-up")
	c := Config{Box: b, Continue: true}
	if _, err := c.chooseModel(); kept != "" || err == nil || !strings.Contains(err.Error(), "was with localhost:1, and would now go to") {
		t.Fatalf("kept %q: %v", kept, err)
	}
	c.Flags.BaseURL, b.Policy.Config.Agent.BaseURL, b.Policy.Config.Agent.Provider = flag, flag, "openai"
	if m, err := c.chooseModel(); err != nil || m.Host() != "localhost:1" {
		t.Fatal(err)
	}
}
