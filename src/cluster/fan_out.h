#pragma once

#include "cluster/peer.h"

namespace dsec::cluster {

// What several nodes said to one question.
struct Answers {
  static Task<Answers> gather(std::vector<PeerPtr> peers, const Question& question);

  std::vector<PeerPtr> peers;
  std::vector<Result<std::string>> replies;

  // The ids of those that could not be asked.
  std::vector<std::string> unanswered() const;
  // The first error that a node gave.
  Result<> check_answered() const;
  // That, or else an outage that names those that could not be asked.
  Result<> check_all() const;

  // Of the nodes that answered. Fails as `check_answered` does.
  template <class Reply>
  Result<std::vector<Reply>> parsed() const {
    DSEC_TRY(check_answered());
    std::vector<Reply> all;
    for (const Result<std::string>& reply : replies) {
      if (!reply) continue;
      DSEC_ASSIGN(all.emplace_back(), Peer::parse<Reply>(*reply));
    }
    return all;
  }
};

}  // namespace dsec::cluster
