#!/bin/bash
# Records the fixtures of the named runners, which must be on PATH:
#   ./record.sh go cargo pytest ...
# Each runner gets five projects; README.md lists what they hold.
set -u
here=$(cd "$(dirname "$0")" && pwd)
unset GOFLAGS

# rec FORMAT COMMAND... keeps the command's output, keep FORMAT FILE a report.
rec() { local f=$1; shift; timeout 120 "$@" >"$top/out" 2>&1 </dev/null; keep "$f" "$top/out" txt; }
keep() {
	[ -f "$2" ] || return 0
	mkdir -p "$here/$1"
	sed -E -e "s#$top/[a-z]+#/project#g; s#$top##g; s#${TOOLS:-/opt/tools}#/tools#g; s#$HOME/#/home/user/#g" \
		-e 's#hostname="[^"]*"#hostname="host"#; /<property name=/d' "$2" >"$here/$1/$case.${3:-xml}"
}
# each PASS FAIL SKIP prints one printf format for each test of the project.
each() {
	local i=0 t
	for t in $tests; do
		i=$((i + 1))
		case $t in p) printf "$1\n" $i ;; f) printf "$2\n" $i ;; s) printf "$3\n" $i ;; esac
	done
}
mixed() { [ "$case" = mixed ]; }

r_go() {
	mkdir a b
	printf 'module example\ngo 1.22\n' >go.mod
	echo 'package b' >b/b.go
	{ echo 'package a'; [ -z "$tests" ] || echo 'import "testing"'
	each 'func TestT%d(t *testing.T) {}' 'func TestT%d(t *testing.T) { t.Fatal("no") }' 'func TestT%d(t *testing.T) { t.Skip() }'; } >a/a_test.go
	rec go-plain go test ./...
	rec go-v env GOFLAGS=-v go test ./...
	rec go-json go test -json ./...
	if [ "$case" = pass ]; then
		case=cached rec go-v env GOFLAGS=-v go test ./...
		case=cached rec go-plain go test ./...
		case=count0 rec go-v go test -v -count=0 ./...
		case=count0 rec go-plain go test -count=0 ./...
		case=nomatch rec go-plain go test -cover -run Nothing ./...
		case=nofiles rec go-plain go test ./b
		case=list rec go-v go test -v -list . ./...
	elif [ "$case" = skip ]; then
		echo 'func TestSub(t *testing.T) { t.Run("a", func(t *testing.T) { t.Run("b/c", func(t *testing.T) { t.Skip() }) }); t.Run("d", func(t *testing.T) { t.Skip() }) }' >>a/a_test.go
		case=subtests rec go-v go test -v ./...
		case=subtests rec go-json go test -json ./...
	fi
}
r_cargo() {
	mkdir src
	printf '[package]\nname = "example"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
	each '#[test] fn t%d() {}' '#[test] fn t%d() { panic!() }' '#[test] #[ignore] fn t%d() {}' >src/lib.rs
	rec cargo cargo test --offline
	rec nextest cargo nextest run --offline --no-fail-fast --no-tests=pass
	mixed && case=filtered rec cargo cargo test --offline -q nothing
}
r_pytest() {
	{ echo 'import pytest'; each 'def test_%d(): pass' 'def test_%d(): assert 0' '@pytest.mark.skip\ndef test_%d(): pass'; } >test_a.py
	rec pytest pytest-3 --junitxml=r.xml; keep pytest r.xml
	rec pytest-q pytest-3 -q
	rec pytest-qq pytest-3 -qq
	if mixed; then
		rec pytest-xdist pytest-3 -n 1
		rec pytest-colour pytest-3 -v --color=yes
		case=deselected rec pytest pytest-3 -k nothing
		case=collect rec pytest pytest-3 --collect-only
		case=collect rec pytest-q pytest-3 -q --collect-only
	fi
}
r_unittest() {
	{ printf 'import unittest\nclass T(unittest.TestCase):\n pass\n'
	each ' def test_%d(s): pass' ' def test_%d(s): s.fail()' ' @unittest.skip("")\n def test_%d(s): pass'; } >test_a.py
	rec unittest python3 -m unittest
}
r_node() {
	{ echo 'const {test} = require("node:test")'
	each 'test("t%d", () => {})' 'test("t%d", () => { throw 1 })' 'test.skip("t%d", () => {})'; } >a.test.js
	rec node-tap node --test --test-reporter=tap
	rec node-spec node --test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=r.xml
	keep node-spec r.xml
	if mixed; then
		echo '{"scripts":{"test":"node --test --test-reporter=tap && exit; make -k"}}' >package.json
		printf 'import unittest\nclass T(unittest.TestCase):\n def test_a(s): pass\n' >test_a.py
		printf 'all: a b\na:\n\tpython3 -m unittest\nb:\n\tpytest-3\n' >Makefile
		case=npm-make rec several npm test
	fi
}
js() {
	echo '{}' >package.json
	{ echo 'describe("d", () => {'; each 'it("t%d", () => {})' 'it("t%d", () => { throw new Error("no") })' 'it.skip("t%d", () => {})'; echo '})'; } >a.test.js
}
r_jest() { js; [ -n "$tests" ] || rm a.test.js; rec jest jest --passWithNoTests; mixed && rec jest-colour jest --colors; }
r_vitest() {
	js; [ -n "$tests" ] || rm a.test.js
	rec vitest env NO_COLOR=1 vitest run --globals --passWithNoTests --reporter=default --reporter=junit --outputFile=r.xml; keep vitest r.xml
	mixed && rec vitest-colour env FORCE_COLOR=1 vitest run --globals
	mixed && rec vitest-tap vitest run --globals --reporter=tap
}
r_mocha() { js; rec mocha mocha a.test.js; rec mocha-tap mocha -R tap a.test.js; }
r_rspec() {
	mkdir spec
	{ echo 'describe "d" do'; each 'it("t%d") {}' 'it("t%d") { raise }' 'xit("t%d") {}'; echo end; } >spec/a_spec.rb
	rec rspec rspec
}
r_phpunit() {
	mkdir tests
	[ -z "$tests" ] || { echo '<?php class ATest extends PHPUnit\Framework\TestCase {'
	each 'function test%d() { $this->assertTrue(true); }' 'function test%d() { $this->fail(); }' 'function test%d() { $this->markTestSkipped(); }'; echo '}'; } >tests/ATest.php
	rec phpunit phpunit --log-junit r.xml tests; keep phpunit r.xml
}
r_ctest() {
	{ printf 'cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\nenable_testing()\n'
	each 'add_test(t%d true)' 'add_test(t%d false)' 'set(n t%d)\nadd_test(${n} false)\nset_tests_properties(${n} PROPERTIES SKIP_RETURN_CODE 1)'; } >CMakeLists.txt
	mixed && echo 'set_tests_properties(t6 PROPERTIES DISABLED 1)' >>CMakeLists.txt
	cmake . >/dev/null
	rec ctest ctest --output-junit r.xml; keep ctest r.xml
}
r_prove() {
	{ echo 'use Test::More;'; [ -n "$tests" ] || echo 'plan skip_all => "none";'
	each 'ok(1, "t%d");' 'ok(0, "t%d");' 'SKIP: { skip "t%d", 1 }'; echo 'done_testing;'; } >a.t
	rec tap perl a.t
}
java() {
	mkdir -p src/test/java
	[ -z "$tests" ] || { echo 'import org.junit.*; public class ATest {'
	each '@Test public void t%d() {}' '@Test public void t%d() { Assert.fail(); }' '@Ignore @Test public void t%d() {}'; echo '}'; } >src/test/java/ATest.java
}
r_maven() { # with Debian's offline repository
	java
	[ -d "$top/m2" ] || cp -rL /usr/share/maven-repo "$top/m2" 2>/dev/null
	plugin() { echo "<plugin><artifactId>maven-$1-plugin</artifactId><version>$2</version></plugin>"; }
	echo "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>a</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>$(plugin resources 3.3.0; plugin compiler 3.10.1; plugin surefire 2.22.3)</plugins></build></project>" >pom.xml
	export MAVEN_OPTS=-XX:TieredStopAtLevel=1
	[ -n "$tests" ] || rm -r src
	rec maven mvn -B -o -Dmaven.repo.local="$top/m2" test; keep maven target/surefire-reports/TEST-ATest.xml
	[ "$case" = pass ] && case=skiptests rec maven mvn -o -Dmaven.repo.local="$top/m2" -DskipTests test
}
r_gradle() {
	java
	echo "apply plugin: 'java'; dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }" >build.gradle
	local v
	v=$(gradle --version 2>/dev/null | sed -n 's/^Gradle \([0-9]*\).*/\1/p')
	local g=(gradle --offline --console=plain -g "$top/gradle")
	rec "gradle$v" "${g[@]}" test; keep "gradle$v" build/test-results/test/TEST-ATest.xml
	[ "$case" = pass ] && case=uptodate rec "gradle$v" "${g[@]}" test
	mixed && "${g[@]}" --stop >/dev/null
}

for runner; do
	top=$(mktemp -d)
	for project in 'pass:p p' 'fail:f' 'none:' 'skip:s s' 'mixed:p p p f s s'; do
		case=${project%:*} tests=${project#*:}
		mkdir "$top/$case" && (cd "$top/$case" && "r_$runner")
	done
	rm -rf "$top"
done
