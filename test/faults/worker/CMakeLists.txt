# Part of the benchmark's package, whose messages and way of loading an rmw it shares.
add_executable(fault_worker activity.cpp kernel.cpp main.cpp services.cpp topics.cpp)
target_compile_options(fault_worker PRIVATE -Wall -Wextra -Werror -O1)
target_link_options(fault_worker PRIVATE -Wl,--as-needed)
target_link_libraries(fault_worker PRIVATE session ${own_messages})
# So that the rmw's calls reach the functions of kernel.cpp.
set_target_properties(fault_worker PROPERTIES ENABLE_EXPORTS ON UNITY_BUILD ON)
install(TARGETS fault_worker DESTINATION lib/${PROJECT_NAME})
