find_package(Boost 1.74 QUIET CONFIG)
if(NOT Boost_FOUND)
  # A package of the headers alone has no CMake files.
  find_path(BOOST_HEADERS boost/beast.hpp REQUIRED)
  add_library(Boost::headers INTERFACE IMPORTED)
  target_include_directories(Boost::headers INTERFACE ${BOOST_HEADERS})
endif()
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(libssh 0.10 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 3.24 REQUIRED)
find_package(Threads REQUIRED)
find_package(uriparser REQUIRED CONFIG COMPONENTS char)
find_package(yaml-cpp REQUIRED)

# yaml-cpp 0.8 renamed its target.
if(NOT TARGET yaml-cpp)
  add_library(yaml-cpp ALIAS yaml-cpp::yaml-cpp)
endif()
# Since fmt 12.2, fmt/core.h has fmt::format only on request.
add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)

if(STINT_PORTABLE)
  find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
  add_link_options(-static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections,--exclude-libs,ALL)
  add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
else()
  find_library(STATIC_CRYPTO libcrypto.a)
endif()
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" HAVE_STATIC_RUNTIME)

# A campaign copies stint-runner alone, to its run directory and to other machines, so where it can be, it is linked to
# need only glibc. stint is linked alike, since loading these libraries would take most of a short command's time. Of
# OpenSSL, they hold only hashing and encoding.
add_library(stint_crypto INTERFACE)
if(STINT_PORTABLE OR (STATIC_CRYPTO AND HAVE_STATIC_RUNTIME AND NOT STINT_SANITIZE))
  target_include_directories(stint_crypto SYSTEM INTERFACE ${OPENSSL_INCLUDE_DIR})
  target_link_libraries(stint_crypto INTERFACE ${STATIC_CRYPTO} ${CMAKE_DL_LIBS})
  # Debian 13's OpenSSL is built with compression.
  foreach(name z zstd)
    find_library(STATIC_${name} lib${name}.a)
    if(STATIC_${name})
      target_link_libraries(stint_crypto INTERFACE ${STATIC_${name}})
    endif()
  endforeach()
  # A shared yaml-cpp would bring a second C++ runtime, so without this one stint keeps the shared runtime.
  get_target_property(yaml_file yaml-cpp LOCATION)
  cmake_path(GET yaml_file PARENT_PATH yaml_folder)
  find_library(STATIC_YAML libyaml-cpp.a PATHS ${yaml_folder} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  set(STINT_STATIC_RUNTIME -static-libstdc++ -static-libgcc LINKER:--gc-sections,--exclude-libs,ALL)
  set(STINT_FMT fmt::fmt-header-only)
else()
  target_link_libraries(stint_crypto INTERFACE OpenSSL::Crypto)
  set(STINT_FMT fmt::fmt)
endif()
