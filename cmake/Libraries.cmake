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
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)

# yaml-cpp 0.8 renamed its target.
if(NOT TARGET yaml-cpp)
  add_library(yaml-cpp ALIAS yaml-cpp::yaml-cpp)
endif()
# Since fmt 12.2, fmt/core.h has fmt::format only on request.
add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)

add_library(stint_sha256 INTERFACE)
if(STINT_PORTABLE)
  # A campaign copies stint-runner alone, to its run directory and to other machines, so it may need only glibc.
  # stint shares libcrypto with libssh.
  find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
  target_include_directories(stint_sha256 SYSTEM INTERFACE ${OPENSSL_INCLUDE_DIR})
  target_link_libraries(stint_sha256 INTERFACE
                        $<IF:$<STREQUAL:$<TARGET_PROPERTY:NAME>,stint-runner>,${STATIC_CRYPTO},OpenSSL::Crypto>)
  add_link_options(-static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections,--exclude-libs,ALL)
  add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
  set(STINT_FMT fmt::fmt-header-only)
else()
  target_link_libraries(stint_sha256 INTERFACE OpenSSL::Crypto)
  set(STINT_FMT fmt::fmt)
endif()
