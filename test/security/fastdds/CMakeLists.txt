cmake_minimum_required(VERSION 3.18)
project(petrel_fastdds_peer CXX)

# The system's Fast DDS, by name: the one that comes with ROS 2 may be built without security.
add_executable(petrel_fastdds_peer peer.cpp)
target_compile_features(petrel_fastdds_peer PRIVATE cxx_std_17)
target_compile_options(petrel_fastdds_peer PRIVATE -Wall -Wextra)
target_link_libraries(petrel_fastdds_peer fastrtps fastcdr)
install(TARGETS petrel_fastdds_peer)
