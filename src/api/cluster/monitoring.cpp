#include "api/cluster/handlers.h"
#include "cluster/fan_out.h"
#include "model/summary.h"

namespace dsec::api {
namespace {

// Asks the nodes what the client asked, and answers with what `merge` makes of their replies.
template <class Reply>
Task<Result<>> merge_from(Call& call, std::vector<cluster::PeerPtr> nodes,
                          const std::function<Reply(std::vector<Reply>&)>& merge) {
  const cluster::Question question = question_of(call);
  const cluster::Answers answers = co_await cluster::Answers::gather(std::move(nodes), question);
  auto work = [&]() -> Result<Reply> {
    DSEC_ASSIGN(std::vector<Reply> parts, answers.parsed<Reply>());
    Reply whole = merge(parts);
    whole.unanswered = answers.unanswered();
    return whole;
  };
  auto merged = co_await call.services.json_workers.run(work);
  co_return co_await call.reply_json(std::move(merged));
}

Task<Result<>> sum_stats(Call& call) {
  const std::function<Stats(std::vector<Stats>&)> merge = [](std::vector<Stats>& parts) {
    Stats sum;
    for (const Stats& part : parts) sum.add(part);
    return sum;
  };
  co_return co_await merge_from(call, call.services.front->fleet().peers(), merge);
}

Task<Result<>> merge_summaries(Call& call) {
  DSEC_CO_ASSIGN(const SummaryFilter filter, summary_filter_in(call.query));
  using Parts = std::vector<SummaryPage>;
  const std::function<SummaryPage(Parts&)> merge = [&](Parts& parts) {
    SummaryPage page;
    for (SummaryPage& part : parts) {
      std::ranges::move(part.items, std::back_inserter(page.items));
      page.total += part.total;
      if (part.next) page.next = part.next;
    }
    page.cut(filter);
    return page;
  };
  auto nodes = call.services.front->fleet().peers_for(call.caller.project);
  co_return co_await merge_from(call, std::move(nodes), merge);
}

Task<Result<>> merge_jobs(Call& call) {
  const std::function<JobList(std::vector<JobList>&)> merge = [](std::vector<JobList>& parts) {
    std::map<std::string, JobSummary> jobs;
    for (const JobList& part : parts) {
      for (const JobSummary& job : part.items) jobs[job.name].add(job);
    }
    return JobList::latest_of(std::move(jobs));
  };
  auto nodes = call.services.front->fleet().peers_for(call.caller.project);
  co_return co_await merge_from(call, std::move(nodes), merge);
}

}  // namespace

std::vector<ClusterRoute> cluster_monitoring_routes() {
  return {
      {"GET", "/v1/stats", sum_stats},
      {"GET", "/v1/summaries", merge_summaries},
      {"GET", "/v1/jobs", merge_jobs},
  };
}

}  // namespace dsec::api
