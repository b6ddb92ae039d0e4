stint_layer(ssh USES host PRIVATE stint_crypto ${CMAKE_DL_LIBS})

get_target_property(libssh ssh LOCATION)
cmake_path(GET libssh PARENT_PATH folder)
target_compile_definitions(stint_ssh PRIVATE STINT_LIBSSH_FOLDER="${folder}")
target_include_directories(stint_ssh SYSTEM PRIVATE $<TARGET_PROPERTY:ssh,INTERFACE_INCLUDE_DIRECTORIES>)
