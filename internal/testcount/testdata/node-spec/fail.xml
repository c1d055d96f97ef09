<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="t1" time="0.002161" classname="test" failure="1">
		<failure type="testCodeFailure" message="1">
Error [ERR_TEST_FAILURE]: 1
    at AsyncResource.runInAsyncScope (node:async_hooks:206:9) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: 1
}
		</failure>
	</testcase>
	<!-- tests 1 -->
	<!-- suites 0 -->
	<!-- pass 0 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 146.994484 -->
</testsuites>
