add_library(simulated_world STATIC batch_script.cpp nfs_client.cpp timeline.cpp world.cpp)
target_link_libraries(simulated_world PUBLIC stint_host)

add_library(simulation STATIC cluster.cpp children.cpp design.cpp model.cpp node.cpp simulation.cpp user.cpp workers.cpp)
target_link_libraries(simulation PUBLIC simulated_world stint_daemon stint_runner)

add_executable(simulate main.cpp)
target_link_libraries(simulate PRIVATE simulation)

add_executable(measure-forecast measure_forecast.cpp)
target_link_libraries(measure-forecast PRIVATE stint_campaign)
