#include "layers/registry/registries.h"

#include "layers/registry/docker_config.h"
#include "layers/registry/pull_image.h"
#include "layers/registry/reference.h"

namespace dsec::layers {
namespace {

using registry::Endpoint;
using Endpoints = std::vector<std::shared_ptr<Endpoint>>;

class WebRegistries final : public Registries {
 public:
  WebRegistries(registry::HostRules rules, std::string docker_config)
      : transport_(
            std::make_shared<registry::Transport>(std::move(rules), std::move(docker_config))) {}

  Result<ImageSource> open(std::string_view reference, const std::stop_token& stop) override {
    DSEC_ASSIGN(const registry::Reference parsed, registry::parse_reference(reference));
    registry::Pull pull = {
        .endpoints = endpoints_of(parsed.registry), .repository = parsed.repository, .stop = stop};
    return pull_image(std::make_shared<const registry::Pull>(std::move(pull)), parsed.version());
  }

 private:
  Endpoints endpoints_of(const std::string& name) {
    constexpr size_t most_registries = 256;
    const std::lock_guard lock(mutex_);
    if (const auto known = known_.find(name); known != known_.end()) return known->second;
    if (known_.size() >= most_registries) known_.clear();
    Endpoints& endpoints = known_[name];
    for (const registry::Address& address : transport_->rules().addresses_of(name)) {
      endpoints.push_back(std::make_shared<Endpoint>(transport_, address));
    }
    return endpoints;
  }

  std::shared_ptr<registry::Transport> transport_;
  std::mutex mutex_;
  std::map<std::string, Endpoints> known_;
};

}  // namespace

Result<std::unique_ptr<Registries>> Registries::make(const RegistryOptions& options) {
  DSEC_ASSIGN(registry::HostRules rules, registry::HostRules::make(options));
  return std::make_unique<WebRegistries>(std::move(rules),
                                         registry::locate_docker_config(options.docker_config));
}

}  // namespace dsec::layers
