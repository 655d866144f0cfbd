#pragma once

#include <petrel.h>
#include <rosidl_typesupport_introspection_c/message_introspection.h>

#include <rosidl_typesupport_introspection_cpp/message_introspection.hpp>

// How the core reaches the strings and sequences of generated C and C++ messages.
namespace rmw_petrel {

using CMember = rosidl_typesupport_introspection_c__MessageMember;
using CppMember = rosidl_typesupport_introspection_cpp::MessageMember;

/// The container of a string or wide string member, or of each of its elements.
petrel_container_t string_container(const CMember& member);
petrel_container_t string_container(const CppMember& member);

/// The container of a sequence member, which it may refer to. Elements that own no memory are
/// neither constructed nor zeroed before the core overwrites them.
petrel_container_t sequence_container(const CMember& member, bool elements_own_memory);
petrel_container_t sequence_container(const CppMember& member, bool elements_own_memory);

}  // namespace rmw_petrel
