<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="1"
	failures="1"
	disabled="0"
	skipped="0"
	hostname="host"
	time="0"
	timestamp="2026-12-25T19:28:15"
	>
	<testcase name="t1" classname="t1" time="0.00316176" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
</testsuite>
