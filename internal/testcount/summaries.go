package testcount

import "bytes"

// Each method here is offered a line, and reports whether it was its runner's.

// noTests reads the sentences with which runners say that they found nothing.
func (r *Reader) noTests(b []byte) bool {
	switch {
	case starts(b, "No tests found, exiting with code"), starts(b, "No tests found related to files changed"):
		r.count("jest", Counts{})
	case starts(b, "No test files found, exiting with code"):
		r.count("vitest", Counts{})
	case string(b) == "No tests to run.":
		r.count("maven", Counts{})
	case string(b) == "No tests executed!":
		r.count("phpunit", Counts{})
	case string(b) == "No tests were found!!!":
		r.count("ctest", Counts{})
	default:
		return false
	}
	return true
}

// cargo reads "test result: ok. 3 passed; 0 failed; 2 ignored; ...".
func (r *Reader) cargo(b []byte) bool {
	if !starts(b, "test result: ") || !holds(b, " passed; ") {
		return false
	}
	if !r.stream().nextest { // which quotes this line for each failure
		r.count("cargo", Counts{before(b, "passed"), before(b, "failed"), before(b, "ignored")})
	}
	return true
}

// nextest reads "Summary [ 0.1s] 4 tests run: 3 passed, 1 failed, 2 skipped".
func (r *Reader) nextest(b []byte) bool {
	if _, rest, ok := match(b, "Starting # test"); ok && holds(rest, " across ") {
		r.stream().nextest = true
		return true
	}
	if !starts(b, "Summary [") || !holds(b, " run: ") {
		return false
	}
	r.stream().nextest = false
	r.count("nextest", Counts{before(b, "passed"), before(b, "failed", "exec failed", "timed out"), before(b, "skipped")})
	return true
}

type pytestState struct {
	progress Counts // from the dots, which are all that -qq prints
	done     bool   // they reached 100%
}

// settlePytest keeps the dots of a run that ended without a summary.
func (r *Reader) settlePytest() {
	if p := &r.stream().pytest; p.done {
		r.total.add(p.progress)
		*p = pytestState{}
	}
}

// pytestProgress reads "..F.ss   [100%]".
func (r *Reader) pytestProgress(b []byte) bool {
	if !ends(b, "%]") {
		return false
	}
	dots, rest, _ := bytes.Cut(b, []byte(" "))
	if len(bytes.TrimLeft(dots, ".FEsxX")) > 0 || !starts(bytes.TrimLeft(rest, " "), "[") {
		return false
	}
	r.count("pytest", Counts{})
	r.settlePytest()
	n := func(mark string) int { return bytes.Count(dots, []byte(mark)) }
	p := &r.stream().pytest
	p.progress.add(Counts{n(".") + n("X"), n("F") + n("E"), n("s") + n("x")})
	p.done = ends(b, "[100%]")
	return true
}

// pytestSummary reads "=== 1 failed, 3 passed in 0.12s ===", bars optional.
func (r *Reader) pytestSummary(b []byte) bool {
	if !ends(b, "=") && !ends(b, "s") && !ends(b, ")") {
		return false
	}
	if b = bytes.Trim(b, "= "); string(b) == "test session starts" {
		r.count("pytest", Counts{})
		r.settlePytest()
		return true
	}
	b, took, _ := bytes.Cut(b, []byte(" in "))
	if _, unit, ok := match(took, "#.#"); !ok || !starts(unit, "s") && !starts(unit, " seconds") {
		return false
	}
	c := Counts{before(b, "passed", "xpassed"), before(b, "failed", "error"), before(b, "skipped", "xfailed")}
	// "2 errors in 0.5s" or "1 warning in 0.5s" alone could be any linter's.
	if c.Passed+c.Skipped+before(b, "failed", "deselected", "test collected", "tests collected") == 0 &&
		!starts(b, "no tests ran") && !starts(b, "no tests collected") && !r.saw("pytest") {
		return false
	}
	r.stream().pytest = pytestState{}
	r.count("pytest", c)
	return true
}

// unittest reads "Ran 6 tests in 0.1s", then "FAILED (failures=1, skipped=2)".
func (r *Reader) unittest(b []byte) bool {
	if n, rest, ok := match(b, "Ran # test"); ok && (starts(rest, " in ") || starts(rest, "s in ")) {
		r.stream().unittest = n + 1
		return true
	}
	if string(b) != "OK" && !starts(b, "OK (") && !starts(b, "FAILED (") && !starts(b, "NO TESTS RAN") {
		return false
	}
	if s := r.stream(); s.unittest > 0 {
		r.count("unittest", outOf(s.unittest-1, after(b, "(failures=", "errors=", "unexpected successes="), after(b, "skipped=", "expected failures=")))
		s.unittest = 0
	}
	return true
}

// jest reads "Tests:       1 failed, 2 skipped, 3 passed, 6 total".
func (r *Reader) jest(b []byte) bool {
	if _, _, ok := match(b, "Tests: # "); !ok || !ends(b, " total") {
		return false
	}
	r.count("jest", Counts{before(b, "passed"), before(b, "failed"), before(b, "skipped", "todo")})
	return true
}

// vitest reads "Tests  1 failed | 3 passed | 2 skipped (6)".
func (r *Reader) vitest(b []byte) bool {
	if _, _, ok := match(b, "Tests # "); (!ok || !ends(b, ")")) && string(b) != "Tests  no tests" {
		return false
	}
	r.count("vitest", Counts{before(b, "passed"), before(b, "failed"), before(b, "skipped", "todo", "expected fail")})
	return true
}

// mocha reads "3 passing (5ms)", then "2 pending" and "1 failing".
func (r *Reader) mocha(b []byte) bool {
	switch n, rest := number(b); {
	case starts(rest, " passing (") && ends(rest, ")"):
		r.stream().mocha = true
		r.count("mocha", Counts{Passed: n})
	case string(rest) == " pending" && r.stream().mocha:
		r.count("mocha", Counts{Skipped: n})
	case string(rest) == " failing" && r.stream().mocha:
		r.count("mocha", Counts{Failed: n})
	default:
		return false
	}
	return true
}

// rspec reads "6 examples, 1 failure, 2 pending".
func (r *Reader) rspec(b []byte) bool {
	n, rest, ok := match(b, "# example")
	if !ok || !holds(rest, " failure") {
		return false
	}
	r.count("rspec", outOf(n, before(rest, "failure"), before(rest, "pending")))
	return true
}

// phpunit reads "OK (2 tests, 2 assertions)" or "Tests: 6, Assertions: 4, Failures: 1."
func (r *Reader) phpunit(b []byte) bool {
	if n, _, ok := match(b, "OK (# test"); ok {
		r.count("phpunit", Counts{Passed: n})
		return true
	}
	n, _, ok := match(b, "Tests: #, Assertions: #")
	if !ok {
		return false
	}
	skipped := after(b, "Skipped: ", "Incomplete: ")
	if after(b, "Assertions: ") == 0 {
		skipped += after(b, ", Warnings: ") // a class without tests is one "test" that warns
	}
	r.count("phpunit", outOf(n, after(b, "Failures: ", "Errors: "), skipped))
	return true
}

// ctest reads "1/6 Test #1: name ....   Passed    0.01 sec". Its summary
// counts skipped tests as passed.
func (r *Reader) ctest(b []byte) bool {
	_, rest, ok := match(b, "#/# Test ")
	if !ok || !starts(rest, "#") || !ends(rest, " sec") {
		return false
	}
	switch verdict := bytes.TrimRight(rest[:len(rest)-len(" sec")], " .0123456789"); {
	case ends(verdict, " Passed"):
		r.count("ctest", Counts{Passed: 1})
	case ends(verdict, "***Skipped"), ends(verdict, "(Disabled)"):
		r.count("ctest", Counts{Skipped: 1})
	default:
		r.count("ctest", Counts{Failed: 1})
	}
	return true
}

// maven reads a module's "Tests run: 6, Failures: 1, Errors: 0, Skipped: 2".
func (r *Reader) maven(b []byte) bool {
	n, rest, ok := match(b, "Tests run: #, Failures: #, Errors: #")
	switch {
	case string(b) == "Tests are skipped.":
		r.count("maven", Counts{})
	case !ok:
		return false
	case !holds(rest, "Time elapsed"): // which marks the line of one class
		r.count("maven", outOf(n, after(b, "Failures: ", "Errors: "), after(b, "Skipped: ")))
	}
	return true
}

type gradleState struct {
	task     []byte // the last test task that ran; its heading may be repeated
	open     bool   // it is among the presumed
	presumed int
}

// gradleTask reads "> Task :app:test NO-SOURCE". Gradle prints no counts for a
// task that passes, so one pass is presumed until its reports are read.
func (r *Reader) gradleTask(b []byte) bool {
	b, _, _ = bytes.Cut(b, []byte("WARNING")) // Gradle 4 lets the JVM finish its line
	task, outcome, _ := bytes.Cut(bytes.TrimPrefix(b, []byte("> Task ")), []byte(" "))
	if !starts(task, ":") || !ends(task, "est") || !isTestTask(string(task)) {
		return false
	}
	r.count("gradle", Counts{})
	switch g := &r.stream().gradle; {
	case bytes.Equal(task, g.task):
		if len(outcome) > 0 {
			g.retract()
		}
	case len(outcome) == 0:
		g.task, g.open, g.presumed = append(g.task[:0], task...), true, min(g.presumed+1, maxCount)
	default:
		g.open = false
	}
	return true
}

func (g *gradleState) retract() {
	if g.open {
		g.open, g.presumed = false, g.presumed-1
	}
}

// gradleSummary reads "6 tests completed, 1 failed, 2 skipped".
func (r *Reader) gradleSummary(b []byte) bool {
	n, rest, ok := match(b, "# test")
	if !ok || !starts(rest, " completed, ") && !starts(rest, "s completed, ") {
		return false
	}
	r.stream().gradle.retract()
	r.count("gradle", outOf(n, before(rest, "failed"), before(rest, "skipped")))
	return true
}
