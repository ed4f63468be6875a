#include "service/protocol.h"
#include "service/remote.h"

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
    if (count == 0) co_return platform_fault("the server's reply ended before the import did");
    pending.append(piece, 0, count);
    end = pending.find('\n', pending.size() - count);
  }
  std::string line = pending.substr(0, end);
  pending.erase(0, end + 1);
  co_return line;
}

class RemoteImages final : public Images {
 public:
  explicit RemoteImages(const Remote& remote) : remote_(remote) {}

  Task<Result<ImageInfo>> import(const Caller& /*caller*/, const ImportRequest& request,
                                 const OnProgress& on_progress) override {
    http::Target target = {.segments = {"images"}};
    DSEC_CO_ASSIGN(const auto call,
                   co_await remote_.open("POST", std::move(target), json::dump(request)));
    std::string pending;
    for (;;) {
      DSEC_CO_ASSIGN(const std::string text, co_await next_line(*call, pending));
      DSEC_CO_ASSIGN(protocol::ImportLine line, Remote::parse_reply<protocol::ImportLine>(text));
      if (line.error) co_return Failure(std::move(*line.error));
      if (line.image) co_return std::move(*line.image);
      if (line.progress && on_progress) co_await on_progress(*line.progress);
    }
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

 private:
  const Remote& remote_;
};

}  // namespace

std::unique_ptr<Images> remote_images(const Remote& remote) {
  return std::make_unique<RemoteImages>(remote);
}

}  // namespace dsec
