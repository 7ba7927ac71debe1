<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="2" failures="0" errors="0">
  <testsuite tests="2" failures="0" errors="0" name="metal agent on python:benchmarks.simulated.agents:careless" skipped="2" time="0">
    <testcase classname="robustness" name="tool-error" time="0">
      <skipped message="No limit is set.">No limit is set.</skipped>
    </testcase>
    <testcase classname="robustness" name="result-format" time="0">
      <skipped message="No limit is set.">No limit is set.</skipped>
    </testcase>
  </testsuite>
</testsuites>