#pragma once

#include "model/leak.h"
#include "service/client.h"

namespace dsec {

class Remote;

// The calls of the native API that find and remove leaks. What holds for `Client` holds here.
class LeakClient {
 public:
  explicit LeakClient(Endpoint endpoint);

  Task<Result<std::vector<Leak>>> audit(const AuditRequest& request) const;
  Task<Result<ScrubResult>> scrub(const ScrubRequest& request) const;

  Task<Result<ImageInfo>> import(const WithScrub<ImportRequest>& request,
                                 const Images::OnProgress& on_progress) const;
  Task<Result<ImageInfo>> pack_diff(const std::string& sandbox,
                                    const WithScrub<PackRequest>& request) const;
  Task<Result<>> set_baseline(const std::string& sandbox, const WithScrub<Empty>& request) const;

 private:
  std::shared_ptr<const Remote> remote_;
};

}  // namespace dsec
