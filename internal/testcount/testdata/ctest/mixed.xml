<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="6"
	failures="1"
	disabled="1"
	skipped="1"
	hostname="host"
	time="0"
	timestamp="2026-12-25T19:28:16"
	>
	<testcase name="t1" classname="t1" time="0.0015293" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="t2" classname="t2" time="0.00159473" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="t3" classname="t3" time="0.00117805" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="t4" classname="t4" time="0.00180679" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="t5" classname="t5" time="0.00266877" status="notrun">
		<skipped message="SKIP_RETURN_CODE=1"/>
		<system-out></system-out>
	</testcase>
	<testcase name="t6" classname="t6" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
</testsuite>
