<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="ATest" tests="2" skipped="2" failures="0" errors="0" timestamp="2026-12-25T19:37:17.828Z" hostname="host" time="0.005">
  <properties/>
  <testcase name="t1" classname="ATest" time="0.0">
    <skipped/>
  </testcase>
  <testcase name="t2" classname="ATest" time="0.0">
    <skipped/>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
