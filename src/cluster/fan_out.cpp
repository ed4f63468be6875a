#include "cluster/fan_out.h"

#include "async/for_each.h"
#include "base/text.h"
#include "http/errors.h"

namespace dsec::cluster {
namespace {

constexpr size_t nodes_asked_at_once = 256;

}  // namespace

Task<Answers> Answers::gather(std::vector<PeerPtr> peers, const Question& question) {
  Answers answers = {std::move(peers)};
  answers.replies.resize(answers.peers.size());
  const std::function<Task<>(size_t)> ask_one = [&](size_t index) -> Task<> {
    answers.replies[index] = co_await answers.peers[index]->ask(question);
  };
  co_await for_each_index(answers.peers.size(), nodes_asked_at_once, ask_one);
  co_return answers;
}

std::vector<std::string> Answers::unanswered() const {
  std::vector<std::string> ids;
  for (size_t index = 0; index < peers.size(); ++index) {
    if (!replies[index] && http::is_outage(replies[index].error()))
      ids.push_back(peers[index]->id());
  }
  return ids;
}

Result<> Answers::check_answered() const {
  for (const Result<std::string>& reply : replies) {
    if (!reply && !http::is_outage(reply.error())) return Failure(reply.error());
  }
  return {};
}

Result<> Answers::check_all() const {
  DSEC_TRY(check_answered());
  const std::vector<std::string> silent = unanswered();
  if (silent.empty()) return {};
  // Each call that fans out is safe to repeat.
  Failure failure = http::outage(concat(peers.size() - silent.size(), " of ", peers.size(),
                                        " nodes have answered, but not ", join(silent, ", ")),
                                 /*was_sent=*/true);
  failure.error().retryable = true;
  return failure;
}

}  // namespace dsec::cluster
