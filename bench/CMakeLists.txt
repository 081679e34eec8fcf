add_executable(bench_produce produce.cc)
target_link_libraries(bench_produce PRIVATE lakepipe_cli)
add_executable(bench_floor floor.cc)
target_link_libraries(bench_floor PRIVATE lakepipe_iceberg ${rdkafka_LIBRARY})
