stint_layer(host USES spec PUBLIC Threads::Threads)
add_subdirectory(ssh)
