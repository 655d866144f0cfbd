cmake_minimum_required(VERSION 3.18)
project(petrel_cyclone_peer C)

find_package(CycloneDDS REQUIRED)
find_program(IDLC idlc REQUIRED)

function(add_peer name source types)
  # -t omits type information: like rmw_cyclonedds_cpp, a peer matches types by name alone.
  set(idl "${CMAKE_CURRENT_SOURCE_DIR}/${types}.idl")
  add_custom_command(OUTPUT ${types}.c ${types}.h COMMAND "${IDLC}" -t "${idl}" DEPENDS "${idl}")
  add_executable(${name} ${source} ${types}.c)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  target_compile_options(${name} PRIVATE -Wall -Wextra)
  target_link_libraries(${name} CycloneDDS::ddsc)
  install(TARGETS ${name})
endfunction()

add_peer(petrel_cyclone_peer peer.c ros_types)
add_peer(petrel_humble_node humble_node.c humble)
