#include "layers/store/s3/credentials.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::layers::s3 {
namespace {

bool is_complete(const Credentials& credentials) {
  return !credentials.access_key.empty() && !credentials.secret_key.empty();
}

}  // namespace

CredentialSource::CredentialSource(const Settings& environment)
    : profile_(profile_name(environment)),
      credentials_{environment["AWS_ACCESS_KEY_ID"], environment["AWS_SECRET_ACCESS_KEY"],
                   environment["AWS_SESSION_TOKEN"]} {
  if (credentials_.access_key.empty() && credentials_.secret_key.empty()) {
    path_ = credentials_path(environment);
  }
}

Result<Credentials> CredentialSource::current() {
  const std::scoped_lock lock(mutex_);
  const Result<> reloaded = path_.empty() ? Result<>() : reload();
  if (is_complete(credentials_)) return credentials_;
  if (reloaded) return platform_fault("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  return with_context(reloaded.error(),
                      "no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                      "fill in the credentials file");
}

Result<> CredentialSource::reload() {
  struct stat status{};
  DSEC_TRY(DSEC_SYS(quote(path_), stat(path_.c_str(), &status)));
  std::string version = concat(status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, " ",
                               status.st_ctim.tv_nsec);
  if (version == file_version_) return {};
  DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, path_));
  const Settings profile = parse_profile(text, profile_);
  Credentials found{profile["aws_access_key_id"], profile["aws_secret_access_key"],
                    profile["aws_session_token"]};
  if (!is_complete(found)) {
    return platform_fault(concat(quote(path_), " has no keys in the profile ", quote(profile_)));
  }
  credentials_ = std::move(found);
  file_version_ = std::move(version);
  return {};
}

}  // namespace dsec::layers::s3
