#include "guest/transfer/file_error.h"

#include "base/text.h"

namespace dsec::guest {
namespace {

Failure classify(int error_number, std::string message) {
  switch (error_number) {
    case ENOENT:
      return not_found(std::move(message));
    case EACCES:
    case EPERM:
    case EROFS:
      return permission_denied(std::move(message));
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case ENOMEM:
      return caused_by(Cause::sandbox, quota_exceeded(std::move(message)));
    // A layer or the disk has failed, or the host is out of descriptors.
    case EIO:
    case ENOTCONN:
    case ESTALE:
    case EUCLEAN:
    case EBADMSG:
    case EMFILE:
    case ENFILE:
      return platform_fault(std::move(message));
    // The rest follow from the file tree, which must not be able to fake a platform fault.
    default:
      return invalid_request(std::move(message));
  }
}

}  // namespace

Failure file_failure(std::string_view verb, std::string_view path, int error_number) {
  const Failure described = system_failure(concat("cannot ", verb, " ", quote(path)), error_number);
  Failure failure = classify(error_number, described.error().message);
  failure.error().system_errno = error_number;
  return failure;
}

}  // namespace dsec::guest
