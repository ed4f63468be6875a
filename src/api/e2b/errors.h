#pragma once

#include "base/result.h"
#include "http/message.h"

// An Error as E2B's SDKs read it. A fault of the platform's says so in its first words.
namespace dsec::api::e2b {

// A sandbox that has gone is 404 to the control plane, and 502 wherever it would have answered.
http::Response control_error(const Error& error);
http::Response sandbox_error(const Error& error);

// For the Connect protocol. A `code` takes the place of the error's own.
http::Response unary_error(const Error& error, std::string_view code);
std::string stream_error(const Error& error, std::string_view code);

}  // namespace dsec::api::e2b
