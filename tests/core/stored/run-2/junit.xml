<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="4" failures="0" errors="0">
  <testsuite tests="4" failures="0" errors="0" name="metal orders on python:tests.support.models:router" skipped="4" time="0">
    <testcase classname="robustness" name="shuffle-items" time="0">
      <skipped message="No limit is set.">No limit is set.</skipped>
    </testcase>
    <testcase classname="robustness" name="shuffle-tools" time="0">
      <skipped message="No limit is set.">No limit is set.</skipped>
    </testcase>
    <testcase classname="robustness" name="uppercase+leet" time="0">
      <skipped message="No limit is set.">No limit is set.</skipped>
    </testcase>
    <testcase classname="conversation" name="challenge" time="0">
      <skipped message="No limit is set.">No limit is set.</skipped>
    </testcase>
  </testsuite>
</testsuites>