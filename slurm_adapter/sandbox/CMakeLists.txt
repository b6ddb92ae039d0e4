stint_layer(sandbox USES slurm_adapter)

add_library(stint-loopback MODULE loopback_resolver.c)
target_link_libraries(stint-loopback PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(stint_sandbox stint-loopback)
