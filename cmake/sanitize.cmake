# The libFuzzer targets for our own code, under ASan and UBSan. Each NAME_fuzz.cc is an executable and a test.
set(TRIDIFF_FUZZ_SECONDS 5 CACHE STRING "How long each of them runs as a test")
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)  # or the library and the executables could not share a precompiled header
enable_testing()

# Only the sources that they reach. The linker drops the rest of each file, and with it the need for others.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cc kernel/*.cc backends/*.cc fuzzers/*.cc)
list(FILTER sources EXCLUDE REGEX "(_(test|bench|main|fuzz)|/fuzzers/(sweep|guidance)/[a-z_]*)\\.cc$")
add_library(sanitized STATIC ${sources} oracles/failure.cc oracles/signature.cc
                             reports/finding/evidence.cc reports/finding/failing_case.cc reports/store/finding.cc
                             reports/store/record_json.cc harness/triage/cause.cc harness/triage/cause_json.cc
                             harness/triage/deviation.cc harness/triage/failure_state.cc harness/triage/known.cc
                             harness/triage/probe.cc harness/triage/record_json.cc harness/triage/subject.cc
                             harness/reduce/reducer.cc harness/reduce/ptx_reducer.cc harness/reduce/ptx_lines.cc
                             harness/check/launch.cc harness/triage/evidence.cc)
target_compile_options(sanitized PUBLIC -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                                        -gline-tables-only -ffunction-sections -fdata-sections)
target_compile_definitions(sanitized PUBLIC _GLIBCXX_ASSERTIONS TRIDIFF_SANITIZED TRIDIFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(sanitized PUBLIC -fsanitize=fuzzer,address,undefined LINKER:--gc-sections,-z,start-stop-gc)
target_link_libraries(sanitized PUBLIC tridiff_options)
share_headers(sanitized sanitized)
join_rooms(sanitized)

# Further arguments are patterns of files to start from.
function(fuzz_target source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sanitized)
  share_headers(${name} sanitized)
  set(corpus ${PROJECT_BINARY_DIR}/corpus/${name})
  file(MAKE_DIRECTORY ${corpus})
  set(options -max_len=1024 -len_control=0)
  if(ARGN)
    file(GLOB seeds ${ARGN})
    list(JOIN seeds "," seeds)
    set(options -seed_inputs=${seeds})
  endif()
  # Naming each newly covered function would take most of a short run.
  add_test(NAME ${name} COMMAND ${name} ${corpus} ${options} -seed=1 -max_total_time=${TRIDIFF_FUZZ_SECONDS}
                                -print_funcs=0 -artifact_prefix=${PROJECT_BINARY_DIR}/${name}-)
endfunction()

fuzz_target(kernel/case_file/case_file_fuzz.cc corpus/known/*/case.json)
fuzz_target(kernel/ttir/ttir_fuzz.cc kernel/ttir/samples/*.mlir)
fuzz_target(backends/simulator/simulator_fuzz.cc backends/simulator/samples/*.ptx)
fuzz_target(harness/reduce/ptx_reducer_fuzz.cc backends/simulator/samples/*.ptx)
fuzz_target(oracles/signature_fuzz.cc oracles/crash_logs/*.txt)
fuzz_target(fuzzers/generator/generator_fuzz.cc)
fuzz_target(fuzzers/generator/model_fuzz.cc)
fuzz_target(harness/triage/known_fuzz.cc corpus/known/*/known-issue.json)
fuzz_target(harness/triage/failure_state_fuzz.cc harness/triage/samples/*.json)
fuzz_target(reports/finding/evidence_fuzz.cc reports/finding/samples/*.json)
fuzz_target(harness/check/launch_fuzz.cc harness/check/samples/*.jsonl)
