#pragma once

#include <mutex>

#include "api/docker/container.h"
#include "http/listener.h"

namespace dsec::api::docker {

// Listeners on this server's host that lead to containers' ports, each for one run of a container.
// Safe from any thread.
class PublishedPorts {
 public:
  PublishedPorts(const NativeApi& native, Loops& loops, std::string file)
      : native_(native), loops_(loops), file_(std::move(file)) {}

  // Blocking, and first.
  void restore();

  // For its next run. `widest` is the operator's address, and stands in for "any".
  Task<Result<>> publish(const Container& container, const std::string& widest,
                         const std::string& token);
  Task<> withdraw(std::string sandbox);
  std::vector<PortBinding> of(const Container& container) const;

 private:
  struct Publication {
    std::string sandbox;
    int64_t run = 0;
    std::string token;
    std::vector<PortBinding> bindings;
    std::vector<std::shared_ptr<http::Listener>> listeners;

    static void fields(auto& self, auto&& visit) {
      visit("sandbox", self.sandbox);
      visit("run", self.run);
      visit("token", self.token);
      visit("bindings", self.bindings);
    }
  };
  using PublicationPtr = std::shared_ptr<const Publication>;

  Result<> open(Publication wanted);
  // Unless another has taken the place of `only`.
  bool close(const std::string& sandbox, const PublicationPtr& only = nullptr);
  Task<> close_at_exit(PublicationPtr publication);
  Task<> save();

  const NativeApi& native_;
  Loops& loops_;
  std::string file_;
  std::mutex saving_;
  mutable std::mutex mutex_;
  std::map<std::string, PublicationPtr> by_sandbox_;
};

}  // namespace dsec::api::docker
