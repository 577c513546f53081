cmake_minimum_required(VERSION 3.25)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(tridiff VERSION ${version} LANGUAGES C CXX)

option(TRIDIFF_CUDA "Build tridiff-cuda-runner, which needs CUDA's headers" ON)
option(TRIDIFF_GUIDE "Build tridiff-guide, which needs libFuzzer" ON)
option(TRIDIFF_PYTHON "Build the Python module" OFF)
option(TRIDIFF_TESTS "Build the tests, the benchmarks and the development tools" ON)
option(TRIDIFF_PORTABLE "Link everything but the C library statically, and strip" OFF)
option(TRIDIFF_SANITIZE "Build only the libFuzzer targets for our own code, which needs Clang" OFF)
option(TRIDIFF_UNITY "Compile each subfolder as one file, which shortens a first build" ON)
option(TRIDIFF_APT "Unpack missing libraries from the distribution's packages into the build folder" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)

add_library(tridiff_options INTERFACE)
target_include_directories(tridiff_options INTERFACE ${PROJECT_SOURCE_DIR})
# The model must round the same way on every host.
target_compile_options(tridiff_options INTERFACE -ffp-contract=off -Wall -Wextra -Wconversion -Wshadow)
# Nothing reads errno after a math function or traps on a float, and loops with either are not vectorized.
target_compile_options(tridiff_options INTERFACE -fno-math-errno -fno-trapping-math)
# Or position-independent code could inline no function that another file may call.
target_compile_options(tridiff_options INTERFACE -fno-semantic-interposition)
target_link_libraries(tridiff_options INTERFACE tridiff::fmt tridiff::json tridiff::xxhash Threads::Threads)
if(TRIDIFF_PORTABLE)
  target_link_options(tridiff_options INTERFACE -static-libstdc++ -static-libgcc -s)
endif()

include(cmake/folder.cmake)
if(TRIDIFF_SANITIZE)
  include(cmake/sanitize.cmake)
  return()
endif()

if(TRIDIFF_TESTS)
  enable_testing()
endif()

tridiff_folder(support)
tridiff_folder(kernel tridiff_support)
# At -O2 GCC vectorizes no loop of unknown length. Clang does, and clang-tidy does not know the other flag for it.
target_compile_options(tridiff_kernel PRIVATE -ftree-vectorize)
tridiff_folder(backends tridiff_kernel)
target_compile_options(tridiff_backends PRIVATE -ftree-vectorize)
tridiff_folder(oracles tridiff_backends)
tridiff_folder(fuzzers tridiff_oracles)
tridiff_folder(reports tridiff_fuzzers tridiff::sqlite tridiff::mustache)
include(cmake/templates.cmake)
tridiff_folder(harness tridiff_reports tridiff::zstd tridiff::toml)
if(TRIDIFF_TESTS)
  tridiff_programs(bench tridiff_harness)
endif()

# The commands need the definitions in tridiff_main.cc, so they are in no library that other programs link.
file(GLOB commands CONFIGURE_DEPENDS harness/cli/*.cc)
list(FILTER commands EXCLUDE REGEX "_main\\.cc$")
add_library(tridiff_commands OBJECT ${commands})
target_compile_options(tridiff_commands PRIVATE -O1)
target_link_libraries(tridiff_commands PUBLIC tridiff_harness)
share_headers(tridiff_commands light)
join_rooms(tridiff_commands)

add_executable(tridiff harness/cli/tridiff_main.cc)
target_compile_definitions(tridiff PRIVATE TRIDIFF_VERSION="${PROJECT_VERSION}")
target_compile_options(tridiff PRIVATE -O1)
target_link_libraries(tridiff PRIVATE tridiff_commands tridiff::cli11)

if(TRIDIFF_CUDA)
  add_executable(tridiff-cuda-runner backends/cuda/cuda_runner_main.cc)
  target_link_libraries(tridiff-cuda-runner PRIVATE tridiff_backends tridiff::cuda ${CMAKE_DL_LIBS})
endif()

if(TRIDIFF_GUIDE)
  add_executable(tridiff-guide fuzzers/guidance/guide_main.cc)
  target_link_libraries(tridiff-guide PRIVATE tridiff_backends tridiff::libfuzzer)
endif()

if(TRIDIFF_PYTHON)
  Python_add_library(tridiff_module MODULE WITH_SOABI harness/python/tridiff_module.cc)
  set_target_properties(tridiff_module PROPERTIES OUTPUT_NAME _native CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(tridiff_module PRIVATE TRIDIFF_VERSION="${PROJECT_VERSION}")
  target_compile_options(tridiff_module PRIVATE -O1)
  target_link_libraries(tridiff_module PRIVATE tridiff_harness pybind11::headers)
  # Triton and PyTorch bring their own fmt and libstdc++ into the process, so ours stay private.
  target_link_options(tridiff_module PRIVATE LINKER:--exclude-libs,ALL)
endif()

include(cmake/install.cmake)
