set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(STINT_WERROR)
  add_compile_options(-Werror)
endif()

if(STINT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # C is used only for libraries that are loaded into other people's uninstrumented programs.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers}>")
  # GCC would guard each of UBSan's million records as a global, and the loader relocate them all, at every start.
  # UBSan checks the bounds of our own global arrays.
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=asan-globals=0>")
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
  add_link_options("$<$<LINK_LANGUAGE:CXX>:${sanitizers}>")
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
# Only where tests will show it: against an old glibc, mold leaves the tracker's dlsym unbound, and every script crashes.
if(HAVE_MOLD AND STINT_TESTS)
  add_link_options(-fuse-ld=mold)
endif()
