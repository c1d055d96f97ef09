<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="/project/tests" tests="1" assertions="1" errors="0" warnings="0" failures="1" skipped="0" time="0.001077">
    <testsuite name="ATest" file="/project/tests/ATest.php" tests="1" assertions="1" errors="0" warnings="0" failures="1" skipped="0" time="0.001077">
      <testcase name="test1" class="ATest" classname="ATest" file="/project/tests/ATest.php" line="2" assertions="1" time="0.001077">
        <failure type="PHPUnit\Framework\AssertionFailedError">ATest::test1
/project/tests/ATest.php:2</failure>
      </testcase>
    </testsuite>
  </testsuite>
</testsuites>
