cmake_minimum_required(VERSION 3.20)
project(rmw_petrel LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-Wall -Wextra)

find_package(ament_cmake REQUIRED)
ament_package_xml()
include(CTest)

include(cmake/petrel.cmake)
add_subdirectory(ffi/shim)

if(BUILD_TESTING)
  add_subdirectory(ffi/c_api/tests)
  # A plain `colcon build` must work without them.
  find_package(GTest QUIET)
  find_package(test_msgs QUIET)
  if(GTest_FOUND AND test_msgs_FOUND)
    add_subdirectory(test/contract)
  else()
    message(STATUS "Skipping test/contract, which needs GTest and test_msgs")
  endif()
endif()

ament_export_libraries(rmw_petrel)
ament_package()
