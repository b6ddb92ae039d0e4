stint_layer(host USES support PUBLIC Threads::Threads)
add_subdirectory(ssh)
