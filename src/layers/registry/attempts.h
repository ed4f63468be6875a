#pragma once

#include <optional>
#include <vector>

#include "layers/registry/endpoint.h"
#include "layers/web/retry.h"

namespace dsec::layers::registry {

// What the requests for one image have in common.
struct Pull {
  std::vector<std::shared_ptr<Endpoint>> endpoints;  // the mirrors, then the registry itself
  std::string repository;
  std::stop_token stop;
};

// The attempts at one manifest or blob: a few rounds, each through the endpoints in order.
class Attempts {
 public:
  explicit Attempts(const Pull& pull);

  Endpoint& endpoint() const { return *pull_->endpoints[current_]; }

  // Moves to the next endpoint, after a wait if that starts a round. Fails if it is time to give
  // up.
  Result<> after_failure(Error error);
  // A download that moves on has all its rounds again.
  void note_progress();

 private:
  void pass_over_bad_mirrors();

  const Pull* pull_;
  size_t current_ = 0;
  int round_ = 1;
  bool passed_over_ = false;            // a mirror has not been tried in this round
  std::optional<Error> mirror_hiccup_;  // a mirror's retryable error in this round
  web::Backoff backoff_;
  std::string mirror_trouble_;
};

}  // namespace dsec::layers::registry
