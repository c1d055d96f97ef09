<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="ATest" time="0.031" tests="6" errors="0" skipped="2" failures="1">
  <properties>
  </properties>
  <testcase name="t1" classname="ATest" time="0.003"/>
  <testcase name="t2" classname="ATest" time="0"/>
  <testcase name="t3" classname="ATest" time="0"/>
  <testcase name="t4" classname="ATest" time="0">
    <failure type="java.lang.AssertionError">java.lang.AssertionError
	at ATest.t4(ATest.java:5)
</failure>
  </testcase>
  <testcase name="t5" classname="ATest" time="0">
    <skipped/>
  </testcase>
  <testcase name="t6" classname="ATest" time="0">
    <skipped/>
  </testcase>
</testsuite>