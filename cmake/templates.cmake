# Compiles the files in reports/templates into reports/formats/template.cc, so that the executable needs none of them.
# They are Mustache, with these additions:
#   {{>FILE}}            is replaced with that template here, and not each time that it is rendered.
#   A line that has a tag, and is blank once rendered, is left out.
# A Python template must be valid Python as it stands, for the linter. So its tags are in strings and comments:
#   "{{name}}"           an expression
#   # {{name}}           whole lines, which bring their own indentation; also for the ends of a section
#   code  # {{#name}}    a line that is kept only if name is true, or with ^ only if it is false
function(embed_templates folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
  list(FILTER files INCLUDE REGEX "\\.(css|html|md|mlir|py|xml)$")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(path IN LISTS files)
    file(READ ${path} text)
    while(text MATCHES "{{>([a-z_.]+)}}")
      set(part ${CMAKE_MATCH_1})
      file(READ ${folder}/${part} included)
      string(STRIP "${included}" included)
      string(REPLACE "{{>${part}}}" "${included}" text "${text}")
    endwhile()
    if(path MATCHES "\\.py$")
      string(REGEX REPLACE "\"({{[a-z_.]+}})\"" "\\1" text "${text}")
      string(REGEX REPLACE "\n *# {{" "\n{{" text "${text}")
      string(REGEX REPLACE "\n([^\n]+)  # {{([#^])([a-z_]+)}}" "\n{{\\2\\3}}\\1{{/\\3}}" text "${text}")
    endif()
    # The library drops a blank line only if it has entered a section on that line, and it always enters this one.
    string(REGEX REPLACE "}}\n" "}}{{^_}}{{/_}}\n" text "${text}")
    cmake_path(GET path FILENAME name)
    string(APPEND entries "{\"${name}\", R\"template(${text})template\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/templates.inc CONTENT "@entries@" @ONLY)
  target_include_directories(tridiff_reports PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
embed_templates(${PROJECT_SOURCE_DIR}/reports/templates)
