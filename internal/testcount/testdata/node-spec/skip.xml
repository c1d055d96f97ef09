<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="t1" time="0.000925" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testcase name="t2" time="0.000156" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<!-- tests 2 -->
	<!-- suites 0 -->
	<!-- pass 0 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 2 -->
	<!-- todo 0 -->
	<!-- duration_ms 152.662102 -->
</testsuites>
