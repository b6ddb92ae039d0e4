function(write_embedded_files source namespace folder names)
  set(entries "")
  foreach(name IN LISTS names)
    file(READ ${folder}/${name} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
    string(APPEND entries "      {\"${name}\", \"${bytes}\"sv},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/embedded_file.hpp"
namespace @namespace@ {
std::span<const EmbeddedFile> embedded_files() {
  using namespace std::string_view_literals;
  static constexpr EmbeddedFile kFiles[] = {
@entries@  };
  return kFiles;
}
}
]])
endfunction()

# stint_embed(TARGET NAMESPACE FOLDER)
# Compiles the files below FOLDER into TARGET, as `std::span<const EmbeddedFile> NAMESPACE::embedded_files()`.
function(stint_embed target namespace folder)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  foreach(name IN LISTS names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
  write_embedded_files(${source} ${namespace} ${folder} "${names}")
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()

# As a script, with NAMESPACE and FILE set, it writes that source for one file that the build has made.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_path(GET FILE PARENT_PATH folder)
  cmake_path(GET FILE FILENAME name)
  write_embedded_files(embedded_files.cpp ${NAMESPACE} ${folder} ${name})
endif()
