option(PETREL_ASAN "Build the shim and its tests with AddressSanitizer" OFF)

find_package(rcutils REQUIRED)
find_package(rmw REQUIRED)
find_package(rmw_dds_common REQUIRED)
find_package(rosidl_dynamic_typesupport REQUIRED)
find_package(rosidl_runtime_c REQUIRED)
find_package(rosidl_typesupport_introspection_c REQUIRED)
find_package(rosidl_typesupport_introspection_cpp REQUIRED)
find_package(tracetools REQUIRED)

# The graph needs no core, and its tests link it directly.
add_library(rmw_petrel_graph OBJECT
  src/discovery_info.cpp
  src/error.cpp
  src/graph.cpp
  src/names.cpp)
target_include_directories(rmw_petrel_graph PUBLIC src)
target_link_libraries(rmw_petrel_graph PUBLIC
  rcutils::rcutils rmw::rmw rosidl_runtime_c::rosidl_runtime_c)
if(PETREL_ASAN)
  target_compile_options(rmw_petrel_graph PUBLIC -fsanitize=address -fno-omit-frame-pointer -g1)
  target_link_options(rmw_petrel_graph PUBLIC -fsanitize=address)
endif()

add_library(rmw_petrel SHARED
  src/client.cpp
  src/containers.cpp
  src/context.cpp
  src/dynamic_message.cpp
  src/endpoint.cpp
  src/event.cpp
  src/graph_queries.cpp
  src/guard_condition.cpp
  src/init.cpp
  src/init_options.cpp
  src/log.cpp
  src/node.cpp
  src/preallocation.cpp
  src/publisher.cpp
  src/qos.cpp
  src/security.cpp
  src/serialization.cpp
  src/service.cpp
  src/service_queries.cpp
  src/service_topics.cpp
  src/subscription.cpp
  src/take.cpp
  src/topic.cpp
  src/type_support.cpp
  src/wait_set.cpp)
target_link_libraries(rmw_petrel PRIVATE
  rmw_petrel_graph
  petrel::petrel
  rmw_dds_common::rmw_dds_common__rosidl_generator_c
  rmw_dds_common::rmw_dds_common_library
  rosidl_dynamic_typesupport::rosidl_dynamic_typesupport
  rosidl_typesupport_introspection_c::rosidl_typesupport_introspection_c
  rosidl_typesupport_introspection_cpp::rosidl_typesupport_introspection_cpp
  tracetools::tracetools
  ${CMAKE_DL_LIBS})
# Since Lyrical.
find_package(rosidl_buffer QUIET)
target_link_libraries(rmw_petrel PRIVATE $<TARGET_NAME_IF_EXISTS:rosidl_buffer::rosidl_buffer>)
# From Kilted on, this package knows the files of an enclave.
find_package(rmw_security_common QUIET)
if(rmw_security_common_FOUND)
  target_link_libraries(rmw_petrel PRIVATE rmw_security_common::rmw_security_common_library)
endif()
# The core's thread outlives a dlclose, hence nodelete. Calls within the library bypass a proxy.
target_link_options(rmw_petrel PRIVATE
  "LINKER:--as-needed,-z,nodelete,-z,defs,-Bsymbolic,--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# One translation unit compiles several times faster, and lets the entry points inline their checks.
set_target_properties(rmw_petrel rmw_petrel_graph PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  VISIBILITY_INLINES_HIDDEN ON)
set_source_files_properties(src/containers.cpp src/type_support.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

install(TARGETS rmw_petrel LIBRARY DESTINATION lib)
register_rmw_implementation(
  "c:rosidl_typesupport_c:rosidl_typesupport_introspection_c"
  "cpp:rosidl_typesupport_cpp:rosidl_typesupport_introspection_cpp")
