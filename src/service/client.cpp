#include "service/client.h"

#include "model/cluster.h"
#include "model/fncall.h"
#include "service/access.h"
#include "service/desktops.h"
#include "service/protocol.h"
#include "service/remote.h"
#include "service/rollouts.h"

namespace dsec {
namespace {

class RemoteAdmin final : public Admin {
 public:
  explicit RemoteAdmin(const Remote& remote) : remote_(remote) {}

  Task<Result<NodeStatus>> status(const Caller& /*caller*/) override {
    return remote_.fetch<NodeStatus>("GET", {.segments = {"status"}});
  }

 private:
  const Remote& remote_;
};

}  // namespace

struct Client::Parts {
  explicit Parts(Endpoint endpoint) : remote(std::move(endpoint)) {}

  Remote remote;
  std::unique_ptr<Sandboxes> sandboxes = remote_sandboxes(remote);
  std::unique_ptr<Rollouts> rollouts = remote_rollouts(remote);
  std::unique_ptr<Desktops> desktops = remote_desktops(remote);
  std::unique_ptr<Images> images = remote_images(remote);
  std::unique_ptr<Access> access = remote_access(remote);
  RemoteAdmin admin{remote};
};

Client::Client(Endpoint endpoint) : parts_(std::make_unique<Parts>(std::move(endpoint))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Sandboxes& Client::sandboxes() { return *parts_->sandboxes; }
Rollouts& Client::rollouts() { return *parts_->rollouts; }
Desktops& Client::desktops() { return *parts_->desktops; }
Images& Client::images() { return *parts_->images; }
Access& Client::access() { return *parts_->access; }
Admin& Client::admin() { return parts_->admin; }

Task<Result<std::vector<NodeInfo>>> Client::nodes() {
  return parts_->remote.fetch_items<NodeInfo>("GET", {.segments = {"nodes"}});
}

Task<Result<>> Client::act_on_node(const std::string& node, NodeAction action) {
  const Remote& remote = parts_->remote;
  if (action == NodeAction::remove) return remote.perform("DELETE", {.segments = {"nodes", node}});
  if (action == NodeAction::evict)
    return remote.perform("POST", {.segments = {"nodes", node, "evict"}});
  return remote.perform(action == NodeAction::cordon ? "PUT" : "DELETE",
                        {.segments = {"nodes", node, "cordon"}});
}

Task<Result<std::string>> Client::run_code_url() {
  http::Target target = {.segments = {"run-code-path"}};
  DSEC_CO_ASSIGN(const auto found,
                 co_await parts_->remote.fetch<RunCodePath>("GET", std::move(target)));
  std::string url = parts_->remote.url();
  if (url.starts_with("unix:"))
    co_return invalid_request("these clients need TCP: set DSEC_URL to an http:// address");
  if (url.ends_with('/')) url.pop_back();
  co_return url + found.path;
}

Task<Result<std::string>> Client::docker_proof(std::string key_digest) {
  http::Target target = {.segments = {"docker-proofs", std::move(key_digest)}};
  DSEC_CO_ASSIGN(auto reply,
                 co_await parts_->remote.fetch<protocol::Proof>("GET", std::move(target)));
  co_return std::move(reply.proof);
}

Task<Result<std::vector<ImageInfo>>> Client::load_images(ByteSource& archive) {
  http::Target target = {.segments = {"loads"}};
  DSEC_CO_ASSIGN(const auto call, co_await parts_->remote.open("POST", std::move(target), archive));
  DSEC_CO_ASSIGN(const std::string text, co_await call->read_body(Remote::max_reply_bytes));
  DSEC_CO_ASSIGN(auto loaded, Remote::parse_reply<Listing<ImageInfo>>(text));
  co_return std::move(loaded.items);
}

Task<Result<ImageInfo>> Client::build(const BuildRequest& request, ByteSource& context,
                                      const OnBuildProgress& on_progress) {
  return remote_build(parts_->remote, request, context, on_progress);
}

}  // namespace dsec
