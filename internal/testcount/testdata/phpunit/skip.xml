<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="/project/tests" tests="2" assertions="0" errors="0" warnings="0" failures="0" skipped="2" time="0.001304">
    <testsuite name="ATest" file="/project/tests/ATest.php" tests="2" assertions="0" errors="0" warnings="0" failures="0" skipped="2" time="0.001304">
      <testcase name="test1" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="2" assertions="0" time="0.001273">
        <skipped/>
      </testcase>
      <testcase name="test2" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="3" assertions="0" time="0.000031">
        <skipped/>
      </testcase>
    </testsuite>
  </testsuite>
</testsuites>
