# Builds the libraries and the petrel command with cargo, and installs them. libpetrel.so is the
# target petrel::petrel.
#
# Cargo's CARGO_TARGET_DIR and CARGO_BUILD_TARGET apply as they are when CMake configures. Builds
# for several distros can share one target folder.

find_program(CARGO_EXECUTABLE cargo PATHS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO_EXECUTABLE)
  message(FATAL_ERROR "Petrel needs Rust 1.75 or later. Run: sudo apt-get install cargo")
endif()

set(cargo_folder "${PROJECT_BINARY_DIR}/cargo")
if(NOT "$ENV{CARGO_TARGET_DIR}" STREQUAL "")
  get_filename_component(cargo_folder "$ENV{CARGO_TARGET_DIR}" ABSOLUTE
    BASE_DIR "${PROJECT_BINARY_DIR}")
endif()
set(cargo_options --locked --target-dir "${cargo_folder}")

option(PETREL_PERSISTENCE "Support PERSISTENT durability, which needs SQLite" OFF)
if(PETREL_PERSISTENCE)
  list(APPEND cargo_options --features persistence)
endif()

if(NOT "$ENV{CARGO_BUILD_TARGET}" STREQUAL "")
  list(APPEND cargo_options --target "$ENV{CARGO_BUILD_TARGET}")
  string(APPEND cargo_folder "/$ENV{CARGO_BUILD_TARGET}")
endif()

string(TOLOWER "${CMAKE_BUILD_TYPE}" build_type)
if(build_type STREQUAL "debug")
  string(APPEND cargo_folder /debug)
else()
  list(APPEND cargo_options --release)
  string(APPEND cargo_folder /release)
endif()

# Cargo knows what is out of date, so it runs on every build. It is quiet because colcon reports
# whatever reaches stderr as a problem.
set(petrel_library "${PROJECT_BINARY_DIR}/libpetrel.so")
# libpetrel.so opens this from its own folder, when a participant asks for security.
set(security_library "${PROJECT_BINARY_DIR}/libpetrel_security.so")
set(petrel_command "${PROJECT_BINARY_DIR}/bin/petrel")
add_custom_target(petrel_cargo ALL
  COMMAND "${CARGO_EXECUTABLE}" build --quiet --package petrel-c-api --package petrel-security
    --package petrel-cli ${cargo_options}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_folder}/libpetrel.so" "${petrel_library}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_folder}/libpetrel_security.so"
    "${security_library}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_folder}/petrel" "${petrel_command}"
  BYPRODUCTS "${petrel_library}" "${security_library}" "${petrel_command}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building libpetrel.so with cargo"
  VERBATIM)

add_library(petrel::petrel SHARED IMPORTED GLOBAL)
set_target_properties(petrel::petrel PROPERTIES
  IMPORTED_LOCATION "${petrel_library}"
  IMPORTED_SONAME libpetrel.so
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(petrel::petrel petrel_cargo)

configure_file(cmake/petrel.pc.in petrel.pc @ONLY)
install(FILES "${petrel_library}" "${security_library}" DESTINATION lib)
install(PROGRAMS "${petrel_command}" DESTINATION bin)
install(FILES include/petrel.h DESTINATION include)
install(FILES "${PROJECT_BINARY_DIR}/petrel.pc" DESTINATION lib/pkgconfig)
