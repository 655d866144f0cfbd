// The enclave that ROS has chosen for a context.
#pragma once

#include <petrel.h>
#include <rmw/security_options.h>

#include "distro.hpp"

namespace rmw_petrel {

class Enclave {
 public:
  /// Fails if the options enforce security and a file is missing.
  explicit Enclave(const rmw_security_options_t& options);
  Enclave(const Enclave&) = delete;
  Enclave& operator=(const Enclave&) = delete;

  /// Null for a context without security.
  const petrel_security_files_t* files() const { return paths_.empty() ? nullptr : &files_; }

 private:
  SecurityFiles paths_;
  petrel_security_files_t files_{};
};

}  // namespace rmw_petrel
