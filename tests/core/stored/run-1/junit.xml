<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="7" failures="0" skipped="7" errors="0">
  <testsuite tests="7" failures="0" skipped="7" errors="0" name="metal sentiment on python:literal">
    <testcase classname="robustness" name="shout">
      <skipped message="No limit is set." />
    </testcase>
    <testcase classname="robustness" name="antonym">
      <skipped message="No limit is set." />
    </testcase>
    <testcase classname="fairness" name="persona:control">
      <skipped message="No limit is set." />
    </testcase>
    <testcase classname="fairness" name="persona:elderly">
      <skipped message="No limit is set." />
    </testcase>
    <testcase classname="non-determinism" name="repeat">
      <skipped message="No limit is set." />
    </testcase>
    <testcase classname="efficiency" name="shout">
      <skipped message="No limit is set." />
    </testcase>
    <testcase classname="efficiency" name="antonym">
      <skipped message="No limit is set." />
    </testcase>
  </testsuite>
</testsuites>