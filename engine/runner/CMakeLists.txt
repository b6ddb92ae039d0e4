stint_layer(runner FOLDERS slot pool attempt files tracking calls doctor USES journal upgrade tracker transfer slurm_adapter)

add_executable(stint-runner main.cpp)
target_link_libraries(stint-runner PRIVATE stint_runner)
target_link_options(stint-runner PRIVATE ${STINT_STATIC_RUNTIME})
