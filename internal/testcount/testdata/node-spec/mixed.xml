<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="t1" time="0.000899" classname="test"/>
	<testcase name="t2" time="0.000112" classname="test"/>
	<testcase name="t3" time="0.000086" classname="test"/>
	<testcase name="t4" time="0.000433" classname="test" failure="1">
		<failure type="testCodeFailure" message="1">
[Error [ERR_TEST_FAILURE]: 1] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 1 }
		</failure>
	</testcase>
	<testcase name="t5" time="0.000185" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testcase name="t6" time="0.000079" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<!-- tests 6 -->
	<!-- suites 0 -->
	<!-- pass 3 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 2 -->
	<!-- todo 0 -->
	<!-- duration_ms 161.421853 -->
</testsuites>
