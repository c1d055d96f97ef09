<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="0"
	failures="0"
	disabled="0"
	skipped="0"
	hostname="host"
	time="0"
	timestamp="2026-12-25T19:28:16"/>
