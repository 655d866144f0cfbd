foreach(name c_api dynamic typed)
  add_executable(${name}_test ${name}_test.c)
  target_link_libraries(${name}_test PRIVATE petrel::petrel)
  add_test(NAME ${name}_test
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/isolate" $<TARGET_FILE:${name}_test>)
endforeach()
