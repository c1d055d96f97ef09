<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="ATest" time="0.108" tests="1" errors="0" skipped="0" failures="1">
  <properties>
  </properties>
  <testcase name="t1" classname="ATest" time="0.015">
    <failure type="java.lang.AssertionError">java.lang.AssertionError
	at ATest.t1(ATest.java:2)
</failure>
  </testcase>
</testsuite>