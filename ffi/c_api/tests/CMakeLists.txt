find_package(Threads REQUIRED)
add_executable(c_api_test c_api_test.c)
target_link_libraries(c_api_test PRIVATE petrel::petrel Threads::Threads)
add_test(NAME c_api COMMAND "${PROJECT_SOURCE_DIR}/scripts/isolate" $<TARGET_FILE:c_api_test>)

add_executable(typed_test typed_test.c)
target_link_libraries(typed_test PRIVATE petrel::petrel)
add_test(NAME c_api_typed COMMAND "${PROJECT_SOURCE_DIR}/scripts/isolate" $<TARGET_FILE:typed_test>)
