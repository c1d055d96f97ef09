<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="2"
	failures="0"
	disabled="0"
	skipped="0"
	hostname="host"
	time="0"
	timestamp="2026-12-25T19:28:15"
	>
	<testcase name="t1" classname="t1" time="0.00427961" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="t2" classname="t2" time="0.00141708" status="run">
		<system-out></system-out>
	</testcase>
</testsuite>
