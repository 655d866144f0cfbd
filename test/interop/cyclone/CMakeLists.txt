cmake_minimum_required(VERSION 3.18)
project(petrel_cyclone_peer C)

find_package(CycloneDDS REQUIRED)
find_program(IDLC idlc REQUIRED)

# -t omits type information: like rmw_cyclonedds_cpp, the peer matches types by name alone.
set(idl "${CMAKE_CURRENT_SOURCE_DIR}/ros_types.idl")
add_custom_command(OUTPUT ros_types.c ros_types.h COMMAND "${IDLC}" -t "${idl}" DEPENDS "${idl}")

add_executable(petrel_cyclone_peer peer.c ros_types.c)
target_include_directories(petrel_cyclone_peer PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(petrel_cyclone_peer PRIVATE -Wall -Wextra)
target_link_libraries(petrel_cyclone_peer CycloneDDS::ddsc)
install(TARGETS petrel_cyclone_peer)
