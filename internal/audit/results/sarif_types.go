package results

import "cordon/internal/audit/ledger"

// SARIF is the part of a SARIF 2.1.0 log that an audit fills.
type SARIF struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver sarifDriver `json:"driver"`
	} `json:"tool"`
	Automation struct {
		ID          string  `json:"id"`
		Description message `json:"description"`
	} `json:"automationDetails"`
	Invocations []invocation  `json:"invocations"`
	Results     []sarifResult `json:"results"`
	Properties  runProperties `json:"properties"`
}

type sarifDriver struct {
	Name        string      `json:"name"`
	Description message     `json:"fullDescription"`
	Rules       []sarifRule `json:"rules"`
}

type sarifRule struct {
	ID    string  `json:"id"`
	Short message `json:"shortDescription"`
	Full  message `json:"fullDescription"`
	Help  message `json:"help"`
}

type invocation struct {
	Successful    bool           `json:"executionSuccessful"`
	Notifications []notification `json:"toolExecutionNotifications"`
}

type notification struct {
	Level   string  `json:"level"`
	Message message `json:"message"`
}

type runProperties struct {
	Advice   string       `json:"advice"`
	Commit   string       `json:"commit"`
	Phase    ledger.Phase `json:"phase"`
	Coverage Coverage     `json:"coverage"`
}

type sarifResult struct {
	RuleID       string     `json:"ruleId"`
	RuleIndex    int        `json:"ruleIndex"`
	Level        string     `json:"level"`
	Message      message    `json:"message"`
	Locations    []location `json:"locations"`
	Fingerprints struct {
		Finding string `json:"cordonFinding/v1"`
	} `json:"partialFingerprints"`
	// Suppressions is never null: an empty list says that there is none.
	Suppressions []suppression    `json:"suppressions"`
	Properties   resultProperties `json:"properties"`
}

type location struct {
	Physical struct {
		Artifact struct {
			URI  string `json:"uri"`
			Base string `json:"uriBaseId"`
		} `json:"artifactLocation"`
		Region struct {
			Start int `json:"startLine"`
			End   int `json:"endLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

type suppression struct {
	Kind          string `json:"kind"`
	Status        string `json:"status"`
	Justification string `json:"justification"`
}

type resultProperties struct {
	ID           string              `json:"id"`
	Status       ledger.Status       `json:"status"`
	Severity     ledger.Severity     `json:"severity"`
	Quote        string              `json:"quote"`
	SourceSHA256 string              `json:"sourceSha256"`
	Drift        ledger.Drift        `json:"drift"`
	Class        string              `json:"class,omitempty"`
	DuplicateOf  string              `json:"duplicateOf,omitempty"`
	Independence ledger.Independence `json:"independence,omitempty"`
	Verdicts     []Verdict           `json:"verdicts"`
}

type message struct {
	Text string `json:"text"`
}
