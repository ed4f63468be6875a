#include "base/text.h"
#include "service/leak_client.h"
#include "service/prefixed_source.h"
#include "service/protocol.h"
#include "service/remote.h"
#include "service/remote_streams.h"

namespace dsec {
namespace {

constexpr size_t max_line_bytes = 64 * MiB;

// Takes the next line off `pending`, and reads into that as needed.
Task<Result<std::string>> next_line(ByteSource& source, std::string& pending) {
  std::string piece(16 * KiB, '\0');
  size_t end = pending.find('\n');
  while (end == std::string::npos) {
    if (pending.size() > max_line_bytes) co_return platform_fault("the server's line has no end");
    DSEC_CO_ASSIGN(const size_t count, co_await source.read(piece));
    if (count == 0) co_return platform_fault("the server's reply ended before its work did");
    pending.append(piece, 0, count);
    end = pending.find('\n', pending.size() - count);
  }
  std::string line = pending.substr(0, end);
  pending.erase(0, end + 1);
  co_return line;
}

template <class Progress>
using OnLine = std::function<Task<Result<>>(const Progress&)>;

template <class Progress>
Task<Result<ImageInfo>> until_image(ByteSource& reply, const OnLine<Progress>& on_progress) {
  std::string pending;
  for (;;) {
    DSEC_CO_ASSIGN(const std::string text, co_await next_line(reply, pending));
    DSEC_CO_ASSIGN(auto line, Remote::parse_reply<protocol::ProgressLine<Progress>>(text));
    if (line.error) co_return Failure(std::move(*line.error));
    if (line.image) co_return std::move(*line.image);
    if (line.progress && on_progress) DSEC_CO_TRY(co_await on_progress(*line.progress));
  }
}

// An older server refuses `path`, even when it is empty.
std::string import_body(const ImportRequest& request) {
  if (!request.path.empty()) return json::dump(request);
  return json::dump(StringMap{{"source", request.source}, {"name", request.name}});
}

Task<Result<ImageInfo>> post_import(const Remote& remote, std::string body,
                                    const Images::OnProgress& on_progress) {
  http::Target target = {.segments = {"images"}};
  DSEC_CO_ASSIGN(const auto call, co_await remote.open("POST", std::move(target), std::move(body)));
  const OnLine<ImportProgress> report = [&](const ImportProgress& progress) -> Task<Result<>> {
    if (on_progress) co_await on_progress(progress);
    co_return Result<>();
  };
  co_return co_await until_image(*call, report);
}

class RemoteImages final : public Images {
 public:
  explicit RemoteImages(const Remote& remote) : remote_(remote) {}

  Task<Result<ImageInfo>> import(const Caller& /*caller*/, const ImportRequest& request,
                                 const OnProgress& on_progress) override {
    return post_import(remote_, import_body(request), on_progress);
  }

  Task<Result<std::vector<ImageInfo>>> list(const Caller& /*caller*/) override {
    return remote_.fetch_items<ImageInfo>("GET", {.segments = {"images"}});
  }

  Task<Result<ImageInfo>> inspect(const Caller& /*caller*/, const std::string& name) override {
    return remote_.fetch<ImageInfo>("GET", {.segments = {"images", name}});
  }

  Task<Result<>> remove(const Caller& /*caller*/, const std::string& name) override {
    return remote_.perform("DELETE", {.segments = {"images", name}});
  }

  Task<Result<ImageInfo>> tag(const Caller& /*caller*/, const TagRequest& request) override {
    return remote_.fetch<ImageInfo>("POST", {.segments = {"tags"}}, json::dump(request));
  }

  Task<Result<std::unique_ptr<ByteSource>>> export_archive(const Caller& /*caller*/,
                                                           const std::string& name) override {
    return open_download(remote_, {.segments = {"exports", name}});
  }

  Task<Result<GcReport>> collect_garbage(const Caller& /*caller*/,
                                         const GcRequest& request) override {
    return remote_.fetch<GcReport>("POST", {.segments = {"gc"}}, json::dump(request));
  }

  Task<Result<ImportBatch>> start_batch(const Caller& /*caller*/,
                                        const ImportBatchRequest& request) override {
    return remote_.fetch<ImportBatch>("POST", {.segments = {"imports"}}, json::dump(request));
  }

  Task<Result<ImportBatch>> follow_batch(const Caller& /*caller*/, const std::string& id,
                                         int64_t after) override {
    return remote_.fetch<ImportBatch>(
        "GET", {.segments = {"imports", id}, .query = {{"after", concat(after)}}});
  }

  Task<Result<std::vector<ImportBatch>>> list_batches(const Caller& /*caller*/) override {
    return remote_.fetch_items<ImportBatch>("GET", {.segments = {"imports"}});
  }

  Task<Result<>> cancel_batch(const Caller& /*caller*/, const std::string& id) override {
    return remote_.perform("DELETE", {.segments = {"imports", id}});
  }

 private:
  const Remote& remote_;
};

}  // namespace

std::unique_ptr<Images> remote_images(const Remote& remote) {
  return std::make_unique<RemoteImages>(remote);
}

Task<Result<ImageInfo>> remote_build(const Remote& remote, const BuildRequest& request,
                                     ByteSource& context,
                                     const Client::OnBuildProgress& on_progress) {
  PrefixedSource body(json::dump(request) + '\n', context);
  http::Target target = {.segments = {"builds"}};
  DSEC_CO_ASSIGN(const auto call, co_await remote.open("POST", std::move(target), body));
  co_return co_await until_image(*call, on_progress);
}

LeakClient::LeakClient(Endpoint endpoint)
    : remote_(std::make_shared<Remote>(std::move(endpoint))) {}

Task<Result<std::vector<Leak>>> LeakClient::audit(const AuditRequest& request) const {
  return remote_->fetch_items<Leak>("POST", {.segments = {"audits"}}, json::dump(request));
}

Task<Result<ScrubResult>> LeakClient::scrub(const ScrubRequest& request) const {
  return remote_->fetch<ScrubResult>("POST", {.segments = {"scrubs"}}, json::dump(request));
}

Task<Result<ImageInfo>> LeakClient::import(const WithScrub<ImportRequest>& request,
                                           const Images::OnProgress& on_progress) const {
  return post_import(*remote_, json::dump(request), on_progress);
}

Task<Result<ImageInfo>> LeakClient::pack_diff(const std::string& sandbox,
                                              const WithScrub<PackRequest>& request) const {
  return remote_->fetch<ImageInfo>("POST", {.segments = {"sandboxes", sandbox, "pack"}},
                                   json::dump(request));
}

Task<Result<>> LeakClient::set_baseline(const std::string& sandbox,
                                        const WithScrub<Empty>& request) const {
  return remote_->perform("POST", {.segments = {"sandboxes", sandbox, "baseline"}},
                          json::dump(request));
}

}  // namespace dsec
