find_package(rmw_dds_common REQUIRED)
find_package(tracetools REQUIRED)

add_executable(contract_test
  allocation_test.cpp
  context_test.cpp
  event_test.cpp
  graph_oracle_test.cpp
  graph_test.cpp
  main.cpp
  serialization_test.cpp
  service_test.cpp
  support.cpp
  topic_test.cpp)
if(TARGET rosidl_buffer::rosidl_buffer)
  target_sources(contract_test PRIVATE lyrical_test.cpp)
endif()
target_link_libraries(contract_test PRIVATE
  rmw_petrel
  rmw_petrel_graph
  GTest::gtest
  petrel::petrel
  rmw_dds_common::rmw_dds_common_library
  test_msgs::test_msgs__rosidl_typesupport_c
  test_msgs::test_msgs__rosidl_typesupport_cpp
  tracetools::tracetools
  ${CMAKE_DL_LIBS})
target_compile_definitions(contract_test PRIVATE
  PETREL_ISOLATE="${PROJECT_SOURCE_DIR}/scripts/isolate")
# Nothing here is timed, and optimizing it would take longer than running it.
target_compile_options(contract_test PRIVATE -O0)
set_target_properties(contract_test PROPERTIES ENABLE_EXPORTS ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(serialization_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(GoogleTest)
gtest_discover_tests(contract_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES TIMEOUT 120)
