#pragma once

#include <string>

#include "base/result.h"
#include "http/message.h"

// An Error on the wire: {"error": {...}}, under the status that goes with its code.
namespace dsec::http {

struct ErrorBody {
  Error error;

  static void fields(auto& self, auto&& visit) { visit("error", self.error); }
};

// An invalid request that is answered with 413.
Failure too_large(std::string_view what, size_t limit);
bool is_too_large(const Error& error);

// A server behind this one could not be asked, or was lost after it `was_sent` the request. That is
// answered with 502 and "outage", so that a client can take it as it would a lost connection.
Failure outage(std::string message, bool was_sent);
bool is_outage(const Error& error);
bool was_never_sent(const Error& error);

Response error_response(const Error& error);

// The error that `response` carries, or a platform fault if it is not one of ours.
Failure failure_from(const Response& response);

// The same JSON after the last chunk, for a body that failed once its status had been sent.
inline constexpr std::string_view error_trailer_name = "DSec-Error";
Header error_trailer(const Error& error);

}  // namespace dsec::http
