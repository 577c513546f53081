# The layout that Installation, in backends/core/toolchain.h, expects under a prefix.

# The build folder is such a prefix too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tridiff)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/backends/workers ${PROJECT_BINARY_DIR}/share/tridiff/workers SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/corpus/known ${PROJECT_BINARY_DIR}/share/tridiff/known SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/corpus/recorded ${PROJECT_BINARY_DIR}/share/tridiff/recorded SYMBOLIC)

if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(data ${SKBUILD_DATA_DIR}/share/tridiff)
  set(package tridiff)
else()
  set(programs bin)
  set(data share/tridiff)
  set(package lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/tridiff)
endif()

set(executables tridiff)
if(TRIDIFF_CUDA)
  list(APPEND executables tridiff-cuda-runner)
endif()
if(TRIDIFF_GUIDE)
  list(APPEND executables tridiff-guide)
endif()
install(TARGETS ${executables} DESTINATION ${programs})
install(DIRECTORY backends/workers DESTINATION ${data}
        FILES_MATCHING PATTERN *.py PATTERN *.c PATTERN *_test.py EXCLUDE PATTERN conftest.py EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY corpus/known DESTINATION ${data} OPTIONAL)
install(DIRECTORY corpus/recorded DESTINATION ${data} FILES_MATCHING PATTERN *.json)

# All that is installed, and no more.
add_custom_target(product)
add_dependencies(product ${executables})

if(TRIDIFF_PYTHON)
  add_dependencies(product tridiff_module)
  install(TARGETS tridiff_module DESTINATION ${package})
  install(DIRECTORY harness/python/tridiff/ DESTINATION ${package} PATTERN __pycache__ EXCLUDE)
endif()
