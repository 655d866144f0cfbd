add_executable(dynamic_test dynamic_test.c)
target_link_libraries(dynamic_test PRIVATE petrel::petrel)
add_test(NAME c_dynamic COMMAND "${PROJECT_SOURCE_DIR}/scripts/isolate" $<TARGET_FILE:dynamic_test>)
