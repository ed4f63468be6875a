#pragma once

#include <mutex>
#include <string>

#include "base/result.h"
#include "layers/store/s3/profile.h"

namespace dsec::layers::s3 {

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

// The environment's keys, or else the profile's, read again when their file changes. It never asks
// an instance's metadata service. Safe from any thread.
class CredentialSource {
 public:
  explicit CredentialSource(const Settings& environment);

  // Once it has succeeded it always does: a file that is being rewritten leaves the last keys.
  Result<Credentials> current();

 private:
  Result<> reload();

  std::string path_;  // empty if the environment has a key
  std::string profile_;
  std::mutex mutex_;
  Credentials credentials_;
  std::string file_version_;
};

}  // namespace dsec::layers::s3
