<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="/project/tests" tests="6" assertions="4" errors="0" warnings="0" failures="1" skipped="2" time="0.007650">
    <testsuite name="ATest" file="/project/tests/ATest.php" tests="6" assertions="4" errors="0" warnings="0" failures="1" skipped="2" time="0.007650">
      <testcase name="test1" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="2" assertions="1" time="0.000998"/>
      <testcase name="test2" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="3" assertions="1" time="0.000031"/>
      <testcase name="test3" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="4" assertions="1" time="0.000011"/>
      <testcase name="test4" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="5" assertions="1" time="0.001389">
        <failure type="PHPUnit\Framework\AssertionFailedError">ATest::test4
/project/tests/ATest.php:5</failure>
      </testcase>
      <testcase name="test5" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="6" assertions="0" time="0.005197">
        <skipped/>
      </testcase>
      <testcase name="test6" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="7" assertions="0" time="0.000023">
        <skipped/>
      </testcase>
    </testsuite>
  </testsuite>
</testsuites>
