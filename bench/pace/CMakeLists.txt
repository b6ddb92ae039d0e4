add_executable(pace main.cpp calm_slurm.cpp)
target_link_libraries(pace PRIVATE simulated_world stint_daemon)
