cmake_minimum_required(VERSION 3.16)
project(vividnet_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)

set(message_packages action_msgs builtin_interfaces diagnostic_msgs geometry_msgs sensor_msgs std_msgs)
foreach(package ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

option(VIVIDNET_CPP "Build the interfaces for C++ too" ON)
if(NOT VIVIDNET_CPP)
  list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
endif()

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS action/*.action msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})
if(NOT VIVIDNET_CPP)
  # Their many small files spend most of their time on the same headers.
  foreach(part generator_py typesupport_c typesupport_fastrtps_c typesupport_introspection_c)
    set_target_properties(${PROJECT_NAME}__rosidl_${part} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20)
  endforeach()
endif()

# ament_python_install_package cannot share a name with generated interfaces, so the library is
# copied in beside them. Its __init__.py then replaces their empty one.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} DESTINATION "${python_dir}" PATTERN __pycache__ EXCLUDE)

foreach(node perception memory physics meta_learning query)
  configure_file(scripts/node.in "executables/${node}" @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/executables/${node}" DESTINATION lib/${PROJECT_NAME})
endforeach()
install(PROGRAMS scripts/vividnet DESTINATION bin)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
