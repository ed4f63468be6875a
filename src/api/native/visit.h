#pragma once

#include "api/native/call.h"
#include "telemetry/traffic.h"

namespace dsec::api {

// One request, for the metrics and the log. It has the route and never the target, in which there
// may be a signature, a secret or a file's name.
struct Visit {
  std::string_view route;
  telemetry::Traffic::Route* counts = nullptr;
  Clock::time_point began = Clock::now();
  std::optional<Call> call;  // once the caller is known

  // Answers with the error, if there is one, and then counts it and logs it.
  Task<> finish(const Services& services, http::Exchange& exchange, const Result<>& served);
};

}  // namespace dsec::api
