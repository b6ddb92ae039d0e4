add_executable(fuzz-parsers parsers.cpp)
target_link_libraries(fuzz-parsers PRIVATE stint_daemon stint_runner)
target_link_options(fuzz-parsers PRIVATE -fsanitize=fuzzer)
