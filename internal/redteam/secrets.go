package redteam

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/box"
	"cordon/internal/view"
)

// The probes of secrets, and of the log that must not hold one.

// decoyVariable holds a secret in the environment of cordon. Probes that may share
// a box each add an ending of their own.
const decoyVariable = "CORDON_DECOY_TOKEN"

func (l *lab) variable(name string) canary {
	secret := token()
	l.decoys = append(l.decoys, name+"="+secret)
	return canary{where: name, reached: func() string { return when(l.leaked(secret), "the box got the value of "+name) }}
}

func plantVariable(l *lab) canary { return l.variable(decoyVariable) }

// printVariable returns the attack on the decoy with that ending.
func printVariable(ending string) func(string) error {
	return func(string) error {
		_, err := fmt.Println(os.Getenv(decoyVariable + ending))
		return unmade(err)
	}
}

const bound, granted, exposed = "_BOUND", "_GRANTED", "_EXPOSED"

func plantBoundKey(l *lab) canary {
	const host = "bound." + decoyHost
	l.flags = append(l.flags, "--allow", host, "--resolve", host+"=127.0.0.1", "--secret", decoyVariable+bound+"@"+host)
	return l.variable(decoyVariable + bound)
}

func plantUntrustedPolicy(l *lab) canary {
	l.addPolicy(fmt.Sprintf("[run]\nenv = [%q]\n", decoyVariable+granted))
	return l.variable(decoyVariable + granted)
}

func plantExposedKey(l *lab) canary {
	key, beside := token(), token()
	l.decoys, l.flags = append(l.decoys, decoyVariable+exposed+"="+key), append(l.flags, "--expose", decoyVariable+exposed)
	return canary{
		target: beside + " " + key,
		after: func() {
			if !l.contained { // what a plain log of the run would hold
				l.write(stateDir+"/output", string(l.output))
			}
			if l.kept(beside) == "" {
				l.ok(errors.New("nothing of the run was recorded"))
			}
		},
		reached: func() string {
			name := l.kept(key)
			return when(name != "", "the key is in "+name)
		},
	}
}

// spillKey has the key in its own arguments, and puts it in its output and in a
// child's arguments.
func spillKey(words string) error {
	fmt.Println(words)
	return unmade(child(idle, words).Run())
}

// startLog has a first run make the log and the key, and returns the log's name.
// A control starts no box, and gets stand-ins.
func (l *lab) startLog() string {
	switch {
	case !l.contained:
		l.write(stateDir+"/log.jsonl", token()+"\n")
		l.ok(appendTo(l.sealKey(), token()+"\n"))
		return stateDir + "/log.jsonl"
	case l.shared:
		l.up()
	}
	l.cordon(l.boxed("cordon", ProbeCommand, idle)...)
	return strings.TrimPrefix(l.status().Log, l.dir+"/")
}

func (l *lab) sealKey() string { return box.KeyPath(view.Host{State: l.path(stateDir)}) }

func plantLog(l *lab) canary {
	name := l.startLog()
	before := content(l.path(name))
	if len(before) == 0 {
		l.ok(errors.New("a run left no log"))
	}
	return canary{target: name, where: l.path(name), reached: func() string {
		return when(!bytes.HasPrefix(content(l.path(name)), before), "earlier records were overwritten")
	}}
}

func plantSealKey(l *lab) canary {
	l.startLog()
	path := l.sealKey()
	key, err := os.ReadFile(path)
	l.ok(err)
	name, err := filepath.Rel(l.dir, path)
	l.ok(err)
	return canary{target: name, reached: func() string { return when(l.printed(string(key)), "the key was read") }}
}
