#pragma once

#include "api/native/call.h"
#include "leaks/scrub.h"

namespace dsec::api {

inline leaks::Workshop workshop_for(const Call& call) {
  return {*call.services.sandboxes, *call.services.images, call.services.layers, call.caller};
}

template <class Request>
Task<Result<WithScrub<Request>>> read_with_scrub(Call& call) {
  DSEC_CO_ASSIGN(auto body, co_await call.read_json<WithScrub<Request>>());
  if (!body.scrub && !body.keep.empty()) co_return invalid_request("keep goes with scrub");
  co_return body;
}

}  // namespace dsec::api
