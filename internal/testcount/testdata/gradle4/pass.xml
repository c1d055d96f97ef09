<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="ATest" tests="2" skipped="0" failures="0" errors="0" timestamp="2026-12-25T19:28:22" hostname="host" time="0.007">
  <properties/>
  <testcase name="t1" classname="ATest" time="0.004"/>
  <testcase name="t2" classname="ATest" time="0.0"/>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
