#include "service/images.h"
#include "service/sandboxes.h"

namespace dsec {

Task<Result<ImageInfo>> Images::tag(const Caller&, const TagRequest&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<std::unique_ptr<ByteSource>>> Images::export_archive(const Caller&,
                                                                 const std::string&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<GcReport>> Images::collect_garbage(const Caller&, const GcRequest&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<ImportBatch>> Images::start_batch(const Caller&, const ImportBatchRequest&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<ImportBatch>> Images::follow_batch(const Caller&, const std::string&, int64_t) {
  co_return invalid_request("this call is not supported");
}

Task<Result<std::vector<ImportBatch>>> Images::list_batches(const Caller&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<>> Images::cancel_batch(const Caller&, const std::string&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<ImageInfo>> Sandboxes::pack_diff(const Caller&, Id, const PackRequest&) {
  co_return invalid_request("this call is not supported");
}

Task<Result<std::vector<SandboxInfo>>> Sandboxes::fork(const Caller&, Id, const ForkRequest&) {
  co_return invalid_request("this call is not supported");
}

}  // namespace dsec
