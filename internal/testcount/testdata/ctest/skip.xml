<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="2"
	failures="0"
	disabled="0"
	skipped="2"
	hostname="host"
	time="0"
	timestamp="2026-12-25T19:28:16"
	>
	<testcase name="t1" classname="t1" time="0.00447948" status="notrun">
		<skipped message="SKIP_RETURN_CODE=1"/>
		<system-out></system-out>
	</testcase>
	<testcase name="t2" classname="t2" time="0.00404609" status="notrun">
		<skipped message="SKIP_RETURN_CODE=1"/>
		<system-out></system-out>
	</testcase>
</testsuite>
