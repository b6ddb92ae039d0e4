file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(stint-track MODULE ${sources})
target_include_directories(stint-track PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(stint-track PRIVATE _GNU_SOURCE)
# Whatever the build, it is optimised, and needs nothing that glibc 2.17 lacks.
target_compile_options(stint-track PRIVATE -O2 -U_FORTIFY_SOURCE -fno-stack-protector -fno-builtin-fopen -fvisibility=hidden)
target_link_options(stint-track PRIVATE -s LINKER:-z,now,-Bsymbolic-functions)
target_link_libraries(stint-track PRIVATE -Wl,--no-as-needed -l:libdl.so.2)
set_target_properties(stint-track PROPERTIES UNITY_BUILD OFF SKIP_BUILD_RPATH ON)

# The runner carries it, so that it comes along to other machines.
add_custom_command(
  OUTPUT embedded_files.cpp
  COMMAND ${CMAKE_COMMAND} -DNAMESPACE=stint::tracker -DFILE=$<TARGET_FILE:stint-track> -P
          ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS stint-track
  VERBATIM)
add_library(stint_tracker STATIC embedded_files.cpp)
target_compile_options(stint_tracker PRIVATE -Wno-overlength-strings)
target_link_libraries(stint_tracker PUBLIC stint_base)
set_target_properties(stint_tracker PROPERTIES STINT_FOLDERS tracker UNITY_BUILD OFF)
