<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="/project/tests" tests="2" assertions="2" errors="0" warnings="0" failures="0" skipped="0" time="0.006529">
    <testsuite name="ATest" file="/project/tests/ATest.php" tests="2" assertions="2" errors="0" warnings="0" failures="0" skipped="0" time="0.006529">
      <testcase name="test1" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="2" assertions="1" time="0.006493"/>
      <testcase name="test2" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="3" assertions="1" time="0.000035"/>
    </testsuite>
  </testsuite>
</testsuites>
