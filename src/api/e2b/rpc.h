#pragma once

#include "api/e2b/call.h"

// The Connect protocol, with JSON, which is what both SDKs speak to envd.
namespace dsec::api::e2b {

inline constexpr std::string_view stream_type = "application/connect+json";

// The next message of a request that is a stream, or nothing at its end.
Task<Result<std::optional<std::string>>> read_frame(DoorCall& call);

// The one message of a request, in either form.
Task<Result<std::string>> read_message_text(DoorCall& call);
template <class T>
Task<Result<T>> read_message(DoorCall& call) {
  DSEC_CO_ASSIGN(const std::string text, co_await read_message_text(call));
  co_return co_await call.parse_json<T>(text, json::Unknown::ignore);
}

Task<Result<>> reply_message(DoorCall& call, std::string message);

// The door ends every stream, with what its handler returns.
Task<Result<>> send_frame(http::Exchange& exchange, std::string_view message);
Task<> end_stream(http::Exchange& exchange, std::string_view last);

// The client's limit for the whole call, in seconds.
std::optional<double> deadline_of(const DoorCall& call);

// Sends what `translate` makes of each chunk, and any `keepalive` when there has been none for
// long. Gives the process's result. It fails, and leaves the process running, when the client has
// gone.
using Translate = std::function<Task<Result<std::vector<std::string>>>(const OutputChunk&)>;
Task<Result<CommandResult>> relay_output(DoorCall& call, OutputStream& output,
                                         const Translate& translate, std::string_view keepalive);

}  // namespace dsec::api::e2b
