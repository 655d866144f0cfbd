<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>rmw_petrel</name>
  <version>0.1.0</version>
  <description>A ROS 2 middleware on Petrel, a DDS written in Rust.</description>
  <maintainer email="maintainers@petrel.invalid">The Petrel project</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>cargo</buildtool_depend>

  <build_depend>pkg-config</build_depend>

  <depend>libssl-dev</depend>
  <depend>rcutils</depend>
  <depend>rmw</depend>
  <depend>rmw_dds_common</depend>
  <depend condition="$ROS_DISTRO != jazzy and $ROS_DISTRO != kilted">rosidl_buffer</depend>
  <depend condition="$ROS_DISTRO != jazzy">rmw_security_common</depend>
  <depend>rosidl_dynamic_typesupport</depend>
  <depend>rosidl_runtime_c</depend>
  <depend>rosidl_runtime_cpp</depend>
  <depend>rosidl_typesupport_introspection_c</depend>
  <depend>rosidl_typesupport_introspection_cpp</depend>
  <depend>tracetools</depend>

  <test_depend>gtest</test_depend>
  <test_depend>iproute2</test_depend>
  <test_depend>nftables</test_depend>
  <test_depend>openssl</test_depend>
  <test_depend>test_msgs</test_depend>

  <member_of_group>rmw_implementation_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
