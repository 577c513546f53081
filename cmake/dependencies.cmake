# Defines a target tridiff::NAME for each library. One comes from the system if it is there, else from the
# distribution's package (apt.cmake), else from a pinned release.
include(FetchContent)
include(${CMAKE_CURRENT_LIST_DIR}/apt.cmake)

find_package(Threads REQUIRED)
foreach(name fmt json cli11 xxhash sqlite libfuzzer cuda testing)
  add_library(tridiff::${name} INTERFACE IMPORTED)
endforeach()

# Sets RESULT to the sources that FetchContent's arguments describe, without running their build files.
function(fetch_sources result name package)
  message(STATUS "Fetching ${name}; without a network, install it first (Debian's package is ${package})")
  FetchContent_Declare(${name} ${ARGN} SOURCE_SUBDIR no-build-files)
  FetchContent_MakeAvailable(${name})
  set(${result} ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# Gives tridiff::NAME the headers of a library that the system lacks.
function(obtain_headers name package version repository tag)
  unpack_package(folder ${package} ${version})
  if(NOT folder)
    fetch_sources(folder ${name} ${package} GIT_REPOSITORY https://github.com/${repository} GIT_TAG ${tag}
                  GIT_SHALLOW ON)
  endif()
  if(EXISTS ${folder}/include)
    string(APPEND folder /include)
  endif()
  target_include_directories(tridiff::${name} INTERFACE ${folder})
endfunction()

# A static fmt for the headers in this folder.
function(build_fmt headers)
  file(STRINGS ${headers}/fmt/core.h is_version_9 REGEX "^#define FMT_VERSION 9[0-9][0-9][0-9][0-9]$")
  if(EXISTS ${headers}/../src/format.cc)
    add_library(static_fmt STATIC ${headers}/../src/format.cc)
  elseif(is_version_9)
    add_library(static_fmt STATIC ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fmt9.cc)
  else()
    target_compile_definitions(tridiff::fmt INTERFACE FMT_HEADER_ONLY=1)
    return()
  endif()
  target_include_directories(static_fmt SYSTEM PUBLIC ${headers})
  # As with the shared library, so that a compiler cache serves both kinds of build.
  target_compile_definitions(static_fmt PUBLIC FMT_SHARED)
  target_link_libraries(tridiff::fmt INTERFACE static_fmt)
endfunction()

find_package(fmt 9 QUIET)
if(fmt_FOUND AND NOT TRIDIFF_PORTABLE)
  target_link_libraries(tridiff::fmt INTERFACE fmt::fmt)
else()
  if(fmt_FOUND)
    get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
    target_include_directories(tridiff::fmt INTERFACE ${fmt_headers})
  else()
    obtain_headers(fmt libfmt-dev 9 fmtlib/fmt 12.1.0)
    get_target_property(fmt_headers tridiff::fmt INTERFACE_INCLUDE_DIRECTORIES)
  endif()
  build_fmt(${fmt_headers})
endif()

find_package(nlohmann_json 3.11 QUIET)
if(nlohmann_json_FOUND)
  target_link_libraries(tridiff::json INTERFACE nlohmann_json::nlohmann_json)
else()
  obtain_headers(json nlohmann-json3-dev 3.11 nlohmann/json v3.12.0)
endif()

find_package(CLI11 2.1 QUIET)
if(CLI11_FOUND)
  target_link_libraries(tridiff::cli11 INTERFACE CLI11::CLI11)
else()
  obtain_headers(cli11 libcli11-dev 2.1 CLIUtils/CLI11 v2.5.0)
endif()

find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(XXHASH_INCLUDE_DIR)
  target_include_directories(tridiff::xxhash INTERFACE ${XXHASH_INCLUDE_DIR})
else()
  obtain_headers(xxhash libxxhash-dev 0.8 Cyan4973/xxHash v0.8.3)
endif()

function(find_sqlite)
  set(names libsqlite3.a)
  if(NOT TRIDIFF_PORTABLE)
    list(PREPEND names sqlite3)
  endif()
  find_path(headers sqlite3.h NO_CACHE)
  find_library(library NAMES ${names} NO_CACHE)
  if(NOT headers OR NOT library)
    unpack_package(folder libsqlite3-dev 3.35)
    if(folder)
      set(headers ${folder}/include)
      set(library ${folder}/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libsqlite3.a)
    else()
      fetch_sources(headers sqlite libsqlite3-dev URL https://www.sqlite.org/2024/sqlite-amalgamation-3460100.zip
                    URL_HASH SHA256=77823cb110929c2bcb0f5d48e4833b5c59a8a6e40cdea3936b99e199dbbe5784)
      set(library sqlite_amalgamation)
      add_library(${library} STATIC ${headers}/sqlite3.c)
    endif()
  endif()
  target_include_directories(tridiff::sqlite INTERFACE ${headers})
  target_link_libraries(tridiff::sqlite INTERFACE ${library} ${CMAKE_DL_LIBS})
endfunction()
find_sqlite()

# A static library that any compiler can link, so that no Clang is needed to build or to run.
function(find_libfuzzer)
  set(clang /usr/lib/llvm-*/lib/clang/* /usr/lib/clang/* /usr/lib64/clang/*)
  list(TRANSFORM clang APPEND /lib/linux/libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a OUTPUT_VARIABLE places)
  list(TRANSFORM clang APPEND /lib/${CMAKE_SYSTEM_PROCESSOR}-*/libclang_rt.fuzzer_no_main.a)
  file(GLOB found ${places} ${clang} /usr/lib/llvm-*/lib/libFuzzer.a)
  # The package has its version in its name. Every current Debian and Ubuntu has one of these.
  foreach(version 19 14)
    if(NOT found)
      unpack_package(folder libfuzzer-${version}-dev 1)
      if(folder)
        set(found ${folder}/lib/llvm-${version}/lib/libFuzzer.a)
      endif()
    endif()
  endforeach()
  if(NOT found)
    fetch_sources(folder libfuzzer libfuzzer-19-dev
                  URL https://github.com/llvm/llvm-project/releases/download/llvmorg-19.1.7/compiler-rt-19.1.7.src.tar.xz
                  URL_HASH SHA256=c12b6e764202c615c1a3af9a13d477846878757ae0e29e5f8979215a6958fffc)
    file(GLOB sources ${folder}/lib/fuzzer/*.cpp)
    list(FILTER sources EXCLUDE REGEX "Fuzzer(Main|Interceptors)\\.cpp$")
    set(found static_libfuzzer)
    add_library(${found} STATIC ${sources})
  endif()
  list(POP_BACK found library)
  target_link_libraries(tridiff::libfuzzer INTERFACE ${library} Threads::Threads ${CMAKE_DL_LIBS})
endfunction()
if(TRIDIFF_GUIDE)
  find_libfuzzer()
endif()

if(TRIDIFF_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE pybind11_hint
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(PYBIND11_NOPYTHON ON)  # only its headers are used
  find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})
endif()

# Only headers: the driver is loaded at run time.
if(TRIDIFF_CUDA)
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_FOUND)
    target_include_directories(tridiff::cuda INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
  else()
    find_package(Python QUIET COMPONENTS Interpreter)
    execute_process(COMMAND "${Python_EXECUTABLE}" -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                    OUTPUT_VARIABLE nvidia_packages ERROR_QUIET)
    find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${nvidia_packages} PATH_SUFFIXES cuda_runtime/include cu13/include)
    if(NOT CUDA_INCLUDE_DIR)
      message(FATAL_ERROR "cuda.h was not found. Install the CUDA Toolkit, or pip install nvidia-cuda-runtime-cu12, "
                          "or leave the cuda backend out with -DTRIDIFF_CUDA=OFF.")
    endif()
    target_include_directories(tridiff::cuda INTERFACE ${CUDA_INCLUDE_DIR})
  endif()
endif()

if(TRIDIFF_TESTS)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(GTest GIT_REPOSITORY https://github.com/google/googletest GIT_TAG v1.15.2 GIT_SHALLOW ON SYSTEM
                       FIND_PACKAGE_ARGS CONFIG)
  FetchContent_MakeAvailable(GTest)

  find_package(rapidcheck QUIET)
  if(NOT rapidcheck_FOUND)
    # RapidCheck has no releases. This is the commit that Debian 12 ships.
    fetch_sources(folder rapidcheck librapidcheck-dev GIT_REPOSITORY https://github.com/emil-e/rapidcheck
                  GIT_TAG 08b5058)
    add_subdirectory(${folder} rapidcheck EXCLUDE_FROM_ALL SYSTEM)
    target_include_directories(tridiff::testing INTERFACE ${folder}/extras/gtest/include)
  endif()

  # MPFR is not built with CMake, so it has to be there.
  find_path(MPFR_INCLUDE_DIR mpfr.h)
  find_library(MPFR_LIBRARY mpfr)
  if(NOT MPFR_INCLUDE_DIR OR NOT MPFR_LIBRARY)
    message(FATAL_ERROR "The tests need MPFR. Install it (Debian's package is libmpfr-dev), "
                        "or leave them out with -DTRIDIFF_TESTS=OFF.")
  endif()
  target_include_directories(tridiff::testing INTERFACE ${MPFR_INCLUDE_DIR})
  target_link_libraries(tridiff::testing INTERFACE GTest::gmock_main rapidcheck ${MPFR_LIBRARY})
endif()
