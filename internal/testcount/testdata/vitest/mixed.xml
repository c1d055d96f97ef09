<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="1" errors="0" time="0.011674752">
    <testsuite name="a.test.js" timestamp="2026-12-25T19:28:45.603Z" hostname="host" tests="6" failures="1" errors="0" skipped="2" time="0.011674752">
        <testcase classname="a.test.js" name="d &gt; t1" time="0.002940317">
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t2" time="0.000108752">
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t3" time="0.000065087">
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t4" time="0.007041297">
            <failure message="no" type="Error">
Error: no
 ❯ a.test.js:5:24
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t5" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t6" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
