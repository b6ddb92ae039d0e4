stint_layer(cli USES ops web sandbox transfer PRIVATE CLI11::CLI11)
stint_embed(stint_cli stint::cli ${PROJECT_SOURCE_DIR}/workflows/starters)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS STINT_VERSION="${PROJECT_VERSION}")

add_executable(stint main.cpp)
target_link_libraries(stint PRIVATE stint_cli)
add_dependencies(stint stint-runner)
