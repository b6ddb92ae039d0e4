find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_subdirectory(simulation)

# The fuzz preset links this. Here it is only compiled, so that it keeps up with the code.
add_library(fuzz-source OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz-source PRIVATE stint_daemon stint_runner)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp scenarios/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE simulation stint_report Catch2::Catch2WithMain rapidcheck)

add_test(NAME unit COMMAND unit-tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")

# The sanitizers make it ten times slower, so scripts/test --all runs more seeds without them.
add_test(NAME simulation COMMAND simulate --seeds 200)
foreach(part claim guard token renewal fence)
  add_test(NAME simulation-catches-a-broken-${part} COMMAND simulate --seeds 2000 --break ${part})
endforeach()

# Debian's own, which sees the python3-* packages.
find_program(SYSTEM_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
set(pytest ${SYSTEM_PYTHON} -B -m pytest -q -p no:cacheprovider --bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
# Tests on Slurm mostly wait, so many run at once, and those that wait for a time limit share Slurm's 30 s tick.
add_test(NAME system COMMAND ${pytest} -n 8 -m "not alone and not large and not guest and not new_slurm" ${CMAKE_CURRENT_SOURCE_DIR}/system)
add_test(NAME demo COMMAND ${pytest} -m alone ${CMAKE_CURRENT_SOURCE_DIR}/system)
