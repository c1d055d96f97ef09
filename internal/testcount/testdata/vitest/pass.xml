<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="2" failures="0" errors="0" time="0.002009328">
    <testsuite name="a.test.js" timestamp="2026-12-25T19:28:43.135Z" hostname="host" tests="2" failures="0" errors="0" skipped="0" time="0.002009328">
        <testcase classname="a.test.js" name="d &gt; t1" time="0.000940333">
        </testcase>
        <testcase classname="a.test.js" name="d &gt; t2" time="0.000106539">
        </testcase>
    </testsuite>
</testsuites>
