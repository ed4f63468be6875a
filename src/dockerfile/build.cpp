#include "dockerfile/build.h"

namespace dsec::dockerfile {

Task<Result<ImageInfo>> build(const Workshop& /*workshop*/, const Caller& /*caller*/,
                              const BuildRequest& /*request*/, ByteSource& /*context*/,
                              const OnProgress& /*on_progress*/) {
  co_return invalid_request("this call is not supported");
}

}  // namespace dsec::dockerfile
