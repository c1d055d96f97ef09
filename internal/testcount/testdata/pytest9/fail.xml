<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="1" time="0.048" timestamp="2026-12-25T19:38:11.343666+00:00" hostname="host"><testcase classname="test_a" name="test_1" time="0.002"><failure message="assert 0">&gt;   def test_1(): assert 0
                  ^^^^^^^^
E   assert 0

test_a.py:2: AssertionError</failure></testcase></testsuite></testsuites>