<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="tridiff {{suite}}" tests="{{count}}" failures="{{failure}}" errors="{{error}}" time="{{time}}">
  <testsuite name="tridiff {{suite}}" tests="{{count}}" failures="{{failure}}" errors="{{error}}" time="{{time}}" skipped="{{skipped}}">
    {{#tests}}
    <testcase classname="{{suite}}.{{group}}" name="{{name}}"><{{element}}{{^passed}} message="{{message}}"{{/passed}}>{{message}}
{{text}}</{{element}}></testcase>
    {{/tests}}
  </testsuite>
</testsuites>
