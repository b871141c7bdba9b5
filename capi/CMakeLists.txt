# Builds the C libraries with cargo, and installs them with their header, pkg-config and CMake files.
cmake_minimum_required(VERSION 3.18)

file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(restride VERSION ${version} LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(RESTRIDE_SHADERC "Compile the shaders with shaderc, rather than take those in spirv/" ON)
set(RESTRIDE_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(RESTRIDE_RUST_TARGET "" CACHE STRING "The Rust target triple, if not this machine's")
find_program(CARGO cargo REQUIRED)

if(NOT RESTRIDE_SHADERC)
  list(APPEND flags --no-default-features)
endif()
if(RESTRIDE_RUST_TARGET)
  list(APPEND flags --target "${RESTRIDE_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "Set RESTRIDE_RUST_TARGET, for example to aarch64-linux-android")
endif()
add_custom_target(restride ALL
  COMMAND "${CARGO}" build --locked --release --package restride-c ${flags} --target-dir "${RESTRIDE_TARGET_DIR}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL)

set(built "${RESTRIDE_TARGET_DIR}/${RESTRIDE_RUST_TARGET}/release")
set(static_name "${CMAKE_STATIC_LIBRARY_PREFIX}restride_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared_name "${CMAKE_SHARED_LIBRARY_PREFIX}restride_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
# The static library needs what Rust's standard library does. Vulkan is loaded at run time.
if(WIN32)
  set(shared_folder "${CMAKE_INSTALL_BINDIR}")
  set(system_libraries ntdll userenv ws2_32)
  set(shared_name restride_c.dll)
  if(MINGW)
    set(import_name librestride_c.dll.a)
  else()
    set(import_name restride_c.dll.lib)
  endif()
  install(FILES "${built}/${import_name}" TYPE LIB)
else()
  set(shared_folder "${CMAKE_INSTALL_LIBDIR}")
  set(system_libraries m ${CMAKE_DL_LIBS})
  if(NOT ANDROID)
    list(APPEND system_libraries pthread)
  endif()
endif()
install(FILES "${built}/${static_name}" TYPE LIB)
install(PROGRAMS "${built}/${shared_name}" DESTINATION "${shared_folder}")
install(FILES include/restride.h TYPE INCLUDE)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/restride")
configure_package_config_file(cmake/restrideConfig.cmake.in restrideConfig.cmake
  INSTALL_DESTINATION "${package_folder}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR shared_folder)
write_basic_package_version_file(restrideConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/restrideConfig.cmake" "${PROJECT_BINARY_DIR}/restrideConfigVersion.cmake"
  DESTINATION "${package_folder}")

# The paths are relative to the file, so that the prefix can be chosen at install time, or moved.
file(RELATIVE_PATH include_from_pc "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN system_libraries " -l" system_flags)
configure_file(cmake/restride.pc.in restride.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/restride.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
