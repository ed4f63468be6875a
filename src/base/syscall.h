#pragma once

#include <cerrno>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace dsec {

// Runs `call` until it is not interrupted. A negative return becomes an error that names `what`.
template <class Call>
auto check_syscall(std::string_view what, Call call) -> Result<decltype(call())> {
  for (;;) {
    const auto returned = call();
    if (returned >= 0) return returned;
    if (errno != EINTR) return system_failure(what, errno);
  }
}

template <class Number>
Result<Fd> own_fd(Result<Number> opened) {
  if (!opened) return Failure(std::move(opened.error()));
  return Fd(static_cast<int>(*opened));
}

template <class T>
bool failed_with(const Result<T>& result, int error_number) {
  return !result && result.error().system_errno == error_number;
}

}  // namespace dsec

// DSEC_SYS("mount /proc", mount(...)) gives Result<int>; DSEC_SYS_FD gives Result<Fd>.
#define DSEC_SYS(what, ...) ::dsec::check_syscall(what, [&] { return __VA_ARGS__; })
#define DSEC_SYS_FD(what, ...) ::dsec::own_fd(DSEC_SYS(what, __VA_ARGS__))
