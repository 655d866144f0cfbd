cmake_minimum_required(VERSION 3.20)
project(petrel_bench)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rmw REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(Threads REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Marker.msg msg/Markers.msg msg/PlainLarge.msg msg/PlainSmall.msg msg/Transforms.msg
  srv/Echo.srv
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)
rosidl_get_typesupport_target(own_messages ${PROJECT_NAME} rosidl_typesupport_cpp)

# No rmw implementation is linked: a program loads the one under test.
add_library(session STATIC src/process.cpp src/session.cpp)
target_compile_options(session PRIVATE -Wall -Wextra -Werror)
target_include_directories(session PUBLIC src)
target_link_libraries(session PUBLIC rmw::rmw Threads::Threads ${CMAKE_DL_LIBS})

add_executable(workload
  src/codec.cpp src/crowd.cpp src/entities.cpp src/executor.cpp src/floor.cpp src/frames.cpp
  src/latched.cpp src/loan.cpp src/main.cpp src/round_trip.cpp src/samples.cpp src/samples_c.cpp
  src/service.cpp src/stream.cpp)
target_compile_options(workload PRIVATE -Wall -Wextra -Werror)
target_link_options(workload PRIVATE -Wl,--as-needed)
target_link_libraries(workload PRIVATE
  ${own_messages} session
  sensor_msgs::sensor_msgs__rosidl_generator_c
  sensor_msgs::sensor_msgs__rosidl_typesupport_c)

install(TARGETS workload DESTINATION lib/${PROJECT_NAME})
add_subdirectory(../../faults/worker worker)
ament_package()
