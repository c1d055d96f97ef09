<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="2" failures="0" errors="0" time="0">
    <testsuite name="a.test.js" timestamp="2026-12-25T19:28:44.605Z" hostname="host" tests="2" failures="0" errors="0" skipped="2" time="0">
        <testcase classname="a.test.js" name="d &gt; t1" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t2" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
