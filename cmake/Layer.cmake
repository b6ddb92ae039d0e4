# stint_layer(NAME [FOLDERS folder...] [USES layer...] [PUBLIC library...] [PRIVATE library...])
# Makes the library stint_NAME from the sources of the current folder and those below it that are named, all but main.cpp.
# The build fails if one of them includes a header of a layer that USES does not lead to.
function(stint_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;USES;PUBLIC;PRIVATE")
  file(GLOB files CONFIGURE_DEPENDS *.cpp *.hpp)
  file(RELATIVE_PATH own ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(allowed ${own})
  foreach(folder IN LISTS arg_FOLDERS)
    file(GLOB more CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.hpp)
    list(APPEND files ${more})
    list(APPEND allowed ${own}/${folder})
  endforeach()
  list(TRANSFORM arg_USES PREPEND stint_)
  foreach(used IN LISTS arg_USES)
    get_target_property(reached ${used} STINT_FOLDERS)
    list(APPEND allowed ${reached})
  endforeach()
  list(REMOVE_DUPLICATES allowed)

  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/includes.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${files}
    COMMENT "Checking the includes of ${name}"
    VERBATIM)

  list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
  add_library(stint_${name} STATIC ${files} ${stamp})
  set_target_properties(stint_${name} PROPERTIES STINT_FOLDERS "${allowed}")
  target_include_directories(stint_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(stint_${name} PUBLIC ${arg_USES} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
