package journal

import "slices"

// Question says that an action was paused for a person to decide.
type Question struct {
	// ID is the beginning of Digest, which covers the four members that follow.
	ID      string `json:"id"`
	Digest  string `json:"digest"`
	Nonce   string `json:"nonce"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Reason  string `json:"reason,omitempty"`
}

// Answer settles the Question that has the same Digest.
type Answer struct {
	ID      string `json:"id"`
	Digest  string `json:"digest"`
	Allowed bool   `json:"allowed"`
	// Scope is "once", "run" or "always".
	Scope string `json:"scope"`
	// By is "person", "remembered", or why no person answered.
	By string `json:"by"`
}

// Drop says that a box gave up a permission, or that a person gave it back.
type Drop struct {
	Action string `json:"action"`
	// Match is empty for the whole network.
	Match    string `json:"match,omitempty"`
	Restored bool   `json:"restored,omitempty"`
}

// Type implements Event.
func (Question) Type() string { return "question" }

// Type implements Event.
func (Answer) Type() string { return "answer" }

// Type implements Event.
func (Drop) Type() string { return "drop" }

// Asked is a question and what came of it.
type Asked struct {
	Question
	Answer *Answer // nil while it waits
}

// maxAsked bounds the questions that are read of one run.
const maxAsked = 1000

// addAsked takes in a question or an answer. Those of the live box as a whole
// count for each run in it.
func (run *Run) addAsked(r Record) {
	if r.Run != run.ID && r.Run != "" && !run.parts[r.Run] {
		return
	}
	switch e := r.Event.(type) {
	case Question:
		if len(run.Asked) < maxAsked && e.Action != "apply" {
			run.Asked = append(run.Asked, Asked{Question: e})
		}
	case Answer:
		if i := slices.IndexFunc(run.Asked, func(a Asked) bool { return a.Digest == e.Digest }); i >= 0 {
			run.Asked[i].Answer = &e
		}
	}
}
