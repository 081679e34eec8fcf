add_executable(read_topic read_topic.cc)
target_compile_options(read_topic PRIVATE -O1)
target_link_libraries(read_topic PRIVATE lakepipe_kafka)
