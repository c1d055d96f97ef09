<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="1" failures="1" errors="0" time="0.004672663">
    <testsuite name="a.test.js" timestamp="2026-12-25T19:28:43.662Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0.004672663">
        <testcase classname="a.test.js" name="d &gt; t1" time="0.003365913">
            <failure message="no" type="Error">
Error: no
 ❯ a.test.js:2:24
            </failure>
        </testcase>
    </testsuite>
</testsuites>
