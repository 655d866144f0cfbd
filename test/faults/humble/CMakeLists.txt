cmake_minimum_required(VERSION 3.18)
project(petrel_humble_node C)

find_package(CycloneDDS REQUIRED)
find_program(IDLC idlc REQUIRED)

set(idl "${CMAKE_CURRENT_SOURCE_DIR}/humble.idl")
add_custom_command(OUTPUT humble.c humble.h COMMAND "${IDLC}" -t "${idl}" DEPENDS "${idl}")

add_executable(petrel_humble_node node.c humble.c)
target_include_directories(petrel_humble_node PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(petrel_humble_node PRIVATE -Wall -Wextra)
target_link_libraries(petrel_humble_node CycloneDDS::ddsc)
install(TARGETS petrel_humble_node)
