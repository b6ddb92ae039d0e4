stint_layer(cli USES daemon report sandbox)

add_executable(stint main.cpp)
target_compile_definitions(stint PRIVATE STINT_VERSION="${PROJECT_VERSION}")
target_link_libraries(stint PRIVATE stint_cli CLI11::CLI11)
add_dependencies(stint stint-runner)
