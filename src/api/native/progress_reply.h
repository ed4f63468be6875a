#pragma once

#include "http/errors.h"
#include "http/exchange.h"
#include "json/json.h"
#include "service/protocol.h"

namespace dsec::api {

// The reply of an import or a build: a line of JSON for each report, and one for the outcome.
class ProgressReply {
 public:
  explicit ProgressReply(http::Exchange& exchange) : exchange_(exchange) {}

  template <class Progress>
  Task<Result<>> report(const Progress& progress) {
    return send_line(json::dump(protocol::ProgressMessage<Progress>{progress}));
  }

  Task<Result<>> finish(const Result<ImageInfo>& image) {
    std::string last = image ? json::dump(protocol::ImageMessage{*image})
                             : json::dump(http::ErrorBody{image.error()});
    DSEC_CO_TRY(co_await send_line(std::move(last)));
    co_return co_await exchange_.finish_reply();
  }

 private:
  // The reply begins this late because beginning it drops what is unread of the request.
  Task<Result<>> send_line(std::string line) {
    if (!exchange_.has_replied()) {
      exchange_.begin_reply({.headers = {{"Content-Type", "application/x-ndjson"}}});
    }
    line += '\n';
    co_return co_await exchange_.send(line);
  }

  http::Exchange& exchange_;
};

}  // namespace dsec::api
