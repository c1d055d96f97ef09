<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="t1" time="0.001013" classname="test"/>
	<testcase name="t2" time="0.000237" classname="test"/>
	<!-- tests 2 -->
	<!-- suites 0 -->
	<!-- pass 2 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 99.152071 -->
</testsuites>
