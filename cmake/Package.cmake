# Installs the library and its headers for find_package(stoker), as the component `development`.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(exported stoker stoker_system_libraries)
if(TARGET stoker_cuda_runtime)
  list(APPEND exported stoker_cuda_runtime)
endif()
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)

install(TARGETS ${exported} EXPORT stoker ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stoker TYPE INCLUDE COMPONENT development)
install(EXPORT stoker NAMESPACE stoker:: FILE stoker-targets.cmake
        DESTINATION ${package_folder} COMPONENT development)

write_basic_package_version_file(stoker-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/stoker-config.cmake ${PROJECT_BINARY_DIR}/stoker-config-version.cmake
        DESTINATION ${package_folder} COMPONENT development)
