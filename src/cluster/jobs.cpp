#include "cluster/jobs.h"

#include <set>

#include "base/text.h"
#include "http/errors.h"

namespace dsec::cluster {
namespace {

constexpr size_t most_results_in_a_reply = 1024;
// No cursor that was given can be further ahead than another host's clock.
constexpr double greatest_skew_seconds = 60;

// A lease holds if any node has it, since the next renewal brings it to the others.
Result<> check_some_answered(const Answers& answers) {
  if (answers.peers.empty()) return http::outage("the cluster has no nodes", /*was_sent=*/false);
  return answers.unanswered().size() == answers.peers.size() ? answers.check_all() : Result<>();
}

}  // namespace

Task<Answers> JobCall::ask_nodes(std::vector<PeerPtr> peers, std::string_view name,
                                 JobQuery query) {
  query.job = job_;
  const std::string body = json::dump(query);
  const Question question = node_question(name, origin_.authorization, body);
  co_return co_await Answers::gather(std::move(peers), question);
}

Task<Result<JobInfo>> JobCall::describe(const Question& question) {
  const Answers answers =
      co_await Answers::gather(fleet_.peers_for(origin_.caller.project), question);
  DSEC_CO_ASSIGN(const std::vector<JobInfo> parts, answers.parsed<JobInfo>());
  JobInfo sum = {.name = job_, .unanswered = answers.unanswered()};
  for (const JobInfo& part : parts) {
    for (const auto& [state, count] : part.sandboxes) sum.sandboxes[state] += count;
    sum.workers += part.workers;
    sum.results += part.results;
    if (!part.lease || (sum.lease && sum.lease <= part.lease)) continue;
    sum.lease = part.lease;
    sum.stops_at = part.stops_at;
  }
  co_return sum;
}

Task<Result<JobActionResult>> JobCall::act(const Question& question) {
  const Answers answers =
      co_await Answers::gather(fleet_.peers_for(origin_.caller.project), question);
  DSEC_CO_TRY(answers.check_all());
  DSEC_CO_ASSIGN(const auto parts, answers.parsed<JobActionResult>());
  JobActionResult sum;
  std::set<std::string> warnings;
  for (const JobActionResult& part : parts) {
    sum.sandboxes += part.sandboxes;
    warnings.insert(part.warnings.begin(), part.warnings.end());
  }
  sum.warnings.assign(warnings.begin(), warnings.end());
  co_return sum;
}

Task<Result<>> JobCall::take_lease(const LeaseRequest& terms) {
  JobQuery query = {.lease = {terms, unix_seconds()}};
  const Answers answers =
      co_await ask_nodes(fleet_.peers_for(origin_.caller.project), "take-lease", std::move(query));
  DSEC_CO_TRY(answers.check_answered());
  co_return check_some_answered(answers);
}

Task<Result<>> JobCall::renew_lease(const Question& question) {
  const Answers answers =
      co_await Answers::gather(fleet_.peers_for(origin_.caller.project), question);
  DSEC_CO_TRY(check_some_answered(answers));
  PeerPtr witness;
  std::vector<PeerPtr> behind;
  for (size_t index = 0; index < answers.peers.size(); ++index) {
    const Result<std::string>& reply = answers.replies[index];
    if (reply) witness = answers.peers[index];
    if (!reply && !http::is_outage(reply.error())) behind.push_back(answers.peers[index]);
  }
  // Those that have it may be the ones that are silent, and a holder gives up for good.
  if (!witness && behind.size() < answers.peers.size())
    co_return http::outage("no node that answers has the lease", /*was_sent=*/false);
  if (!witness) co_return answers.check_answered();
  if (behind.empty()) co_return Result<>();

  const std::string body = json::dump(JobQuery{job_});
  const Question asking = node_question("lease", origin_.authorization, body);
  JobQuery query;
  DSEC_CO_ASSIGN(query.lease, co_await witness->fetch<StampedLease>(asking));
  query.lease.yields = true;
  const Answers repaired = co_await ask_nodes(std::move(behind), "take-lease", std::move(query));
  co_return repaired.check_answered();
}

Task<Result<std::vector<RolloutResult>>> JobCall::results(int64_t after, WorkerPool& parsers) {
  DSEC_CO_TRY(fleet_.check_knows_all());
  JobQuery query = {.cursor = after};
  const Answers answers =
      co_await ask_nodes(fleet_.peers_for(origin_.caller.project), "results", std::move(query));
  DSEC_CO_TRY(answers.check_all());
  auto merge = [&]() -> Result<std::vector<RolloutResult>> {
    DSEC_ASSIGN(auto parts, answers.parsed<StampedResults>());
    std::vector<RolloutResult> merged;
    int64_t through = INT64_MAX;
    for (StampedResults& part : parts) {
      through = std::min(through, part.through);
      std::ranges::move(part.items, std::back_inserter(merged));
    }
    std::ranges::sort(merged, {}, &RolloutResult::cursor);
    if (merged.size() > most_results_in_a_reply)
      through = std::min(through, merged[most_results_in_a_reply - 1].cursor);
    std::erase_if(merged, [&](const RolloutResult& each) { return each.cursor > through; });
    return merged;
  };
  co_return co_await parsers.run(merge);
}

Task<Result<>> JobCall::ack(int64_t through) {
  if (through < 0 || static_cast<double>(through) / 1e6 > unix_seconds() + greatest_skew_seconds)
    co_return invalid_request(concat("the job ", quote(job_), " has given no cursor ", through));
  JobQuery query = {.cursor = through};
  const Answers answers =
      co_await ask_nodes(fleet_.peers_for(origin_.caller.project), "ack", std::move(query));
  co_return answers.check_all();
}

}  // namespace dsec::cluster
