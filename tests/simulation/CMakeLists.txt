file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulate ${sources})
target_link_libraries(simulate PRIVATE stint_daemon stint_runner)
