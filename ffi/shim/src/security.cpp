#include "security.hpp"

#include <rcutils/filesystem.h>
#include <rcutils/logging_macros.h>

#include "error.hpp"
#include "log.hpp"

namespace rmw_petrel {
namespace {

/// ROS says only that some file is missing.
std::string name_missing_files(const std::string& folder) {
  std::string missing;
  for (const char* name : {"identity_ca.cert.pem", "cert.pem", "key.pem", "permissions_ca.cert.pem",
                           "governance.p7s", "permissions.p7s"}) {
    if (!rcutils_is_file((folder + "/" + name).c_str())) {
      missing += std::string(missing.empty() ? "" : ", ") + name;
    }
  }
  return "the security enclave " + folder + " lacks " + (missing.empty() ? "a file" : missing);
}

}  // namespace

Enclave::Enclave(const rmw_security_options_t& options) {
  const bool is_enforced = options.enforce_security == RMW_SECURITY_ENFORCEMENT_ENFORCE;
  if (options.security_root_path == nullptr) {
    if (is_enforced) {
      fail(RMW_RET_ERROR, "security is enforced, but no enclave is given");
    }
    return;
  }
  paths_ = find_security_files(options.security_root_path);
  if (paths_.empty()) {
    const std::string cause = name_missing_files(options.security_root_path);
    if (is_enforced) {
      throw Error(RMW_RET_ERROR, cause);
    }
    RCUTILS_LOG_WARN_NAMED(kLogger,
                           "%s. Running WITHOUT security, as ROS_SECURITY_STRATEGY is not Enforce",
                           cause.c_str());
  }
  const auto path = [this](const char* role) {
    const auto found = paths_.find(role);
    return found == paths_.end() ? nullptr : found->second.c_str();
  };
  files_ = {path("IDENTITY_CA"), path("CERTIFICATE"), path("PRIVATE_KEY"), path("PERMISSIONS_CA"),
            path("GOVERNANCE"),  path("PERMISSIONS"), path("CRL")};
}

}  // namespace rmw_petrel
