add_library(simulated_world STATIC batch_script.cpp timeline.cpp world.cpp)
target_link_libraries(simulated_world PUBLIC stint_host)

add_executable(simulate cluster.cpp crew.cpp main.cpp model.cpp node.cpp scenario.cpp user.cpp)
target_link_libraries(simulate PRIVATE simulated_world stint_daemon stint_runner)
