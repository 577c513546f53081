# Nearly every file parses these. The first target of a kind compiles them, and the others share that.
function(share_headers target kind)
  get_property(first GLOBAL PROPERTY tridiff_headers_of_${kind})
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
    return()
  endif()
  set_property(GLOBAL PROPERTY tridiff_headers_of_${kind} ${target})
  target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                                              <mutex> <optional> <set> <span> <variant> <fmt/format.h> <fmt/ranges.h> ${ARGN})
endfunction()

# With TRIDIFF_UNITY, the target compiles each room as one file, since its files instantiate the same templates.
function(join_rooms target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TRIDIFF_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # Each file of these two rooms has a table of the same name.
  list(FILTER sources EXCLUDE REGEX "/(kernel/ops|simulator/instructions)/")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH room)
    cmake_path(GET room FILENAME room)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${room})
  endforeach()
endfunction()

# tridiff_folder(NAME LIBRARY...) builds the sources below a folder, by the ends of their names:
#   *_test.cc    together, the test executable NAME_test
#   *_bench.cc   each a benchmark, built only when it is named
#   *_main.cc    each a development tool, likewise: some_tool_main.cc is tridiff-some-tool
#   *_fuzz.cc    left to sanitize.cmake
#   *_module.cc  left to CMakeLists.txt, like the executables that are installed and the commands in harness/cli
#   the rest     the library tridiff_NAME, which uses the LIBRARYs
function(tridiff_folder name)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER files EXCLUDE REGEX "(/tridiff_main|/cuda_runner_main|/guide_main|_module|_fuzz)\\.cc$")
  set(sources ${files})
  list(FILTER sources EXCLUDE REGEX "(_(test|bench|main)|/harness/cli/[a-z_]*)\\.cc$")
  add_library(tridiff_${name} STATIC ${sources})
  target_link_libraries(tridiff_${name} PUBLIC tridiff_options ${ARGN})
  join_rooms(tridiff_${name})
  # These spend their time waiting for the others, and build much sooner so. Clang shares no header across levels.
  if(name MATCHES "^(reports|harness)$")
    target_compile_options(tridiff_${name} PRIVATE -O1)
    share_headers(tridiff_${name} light <nlohmann/json.hpp>)
  else()
    share_headers(tridiff_${name} library)
  endif()
  if(NOT TRIDIFF_TESTS)
    return()
  endif()

  set(tests ${files})
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  if(tests)
    add_executable(${name}_test ${tests})
    # Optimizing them takes longer than running them.
    target_compile_options(${name}_test PRIVATE -O0)
    target_compile_definitions(${name}_test PRIVATE TRIDIFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_link_libraries(${name}_test PRIVATE tridiff_${name} tridiff::testing tridiff::cuda)
    share_headers(${name}_test test <gmock/gmock.h>)
    if(TRIDIFF_GUIDE AND name STREQUAL fuzzers)
      add_dependencies(${name}_test tridiff-guide)
    endif()
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()

  # Never built here, but clang-tidy needs a command for each file.
  file(GLOB_RECURSE fuzz_targets CONFIGURE_DEPENDS ${name}/*_fuzz.cc)
  if(fuzz_targets)
    add_library(${name}_fuzz OBJECT EXCLUDE_FROM_ALL ${fuzz_targets})
    target_compile_definitions(${name}_fuzz PRIVATE TRIDIFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_link_libraries(${name}_fuzz PRIVATE tridiff_options)
  endif()

  tridiff_programs(${name} tridiff_${name})
endfunction()

# The benchmarks and the development tools below a folder, which use the library.
function(tridiff_programs folder library)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*_bench.cc ${folder}/*_main.cc)
  list(FILTER files EXCLUDE REGEX "/(tridiff|cuda_runner|guide)_main\\.cc$")
  foreach(source IN LISTS files)
    cmake_path(GET source STEM program)
    if(program MATCHES "(.*)_main$")
      string(REPLACE "_" "-" program tridiff-${CMAKE_MATCH_1})
    endif()
    add_executable(${program} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${program} PRIVATE ${library} tridiff::cli11)
  endforeach()
endfunction()
