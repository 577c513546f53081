// RUN: triton-opt %s --pass-pipeline='{{pipeline}}'{{#has_output}} | not FileCheck %s{{/has_output}}

// {{comment}}
{{#has_output}}
// The checks describe the wrong output, so the test fails until the pass makes another. A fix should replace them.
{{/has_output}}

{{module}}
{{#has_output}}

{{checks}}
{{/has_output}}
