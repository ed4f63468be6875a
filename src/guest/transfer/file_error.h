#pragma once

#include <string_view>

#include "base/result.h"
#include "base/syscall.h"

namespace dsec::guest {

// "cannot `verb` 'path': <errno's text>", with the code and cause that the errno means to a caller.
Failure file_failure(std::string_view verb, std::string_view path, int error_number);

// Turns a failed system call into a file_failure. Other errors pass unchanged.
template <class T>
Result<T> on_file(std::string_view verb, std::string_view path, Result<T> result) {
  if (result || result.error().system_errno == 0) return result;
  return file_failure(verb, path, result.error().system_errno);
}

}  // namespace dsec::guest

// DSEC_FILE_SYS("remove", path, unlinkat(...)) gives Result<int>.
#define DSEC_FILE_SYS(verb, path, ...) \
  ::dsec::guest::on_file(verb, path, DSEC_SYS(verb, __VA_ARGS__))
