#include "base/text.h"
#include "service/remote.h"
#include "service/rollouts.h"

namespace dsec {
namespace {

class RemoteRollouts final : public Rollouts {
 public:
  explicit RemoteRollouts(const Remote& remote) : remote_(remote) {}

  Task<Result<TrajectoryPage>> trajectory(const Caller& /*caller*/, Id sandbox,
                                          TrajectoryRequest request) override {
    http::Target target = {{"sandboxes", sandbox, "trajectory"},
                           {{"after", concat(request.after)}}};
    if (!request.with_content) target.query.push_back({"omit_content", "true"});
    return remote_.fetch<TrajectoryPage>("GET", std::move(target));
  }

  Task<Result<>> annotate(const Caller& /*caller*/, Id sandbox, Id name, Id value) override {
    return remote_.perform("PUT", {.segments = {"sandboxes", sandbox, "annotations", name}}, value);
  }

  Task<Result<StringMap>> annotations(const Caller& /*caller*/, Id sandbox) override {
    return items_of(
        remote_.fetch<Annotations>("GET", {.segments = {"sandboxes", sandbox, "annotations"}}));
  }

  Task<Result<>> extend(const Caller& /*caller*/, Id sandbox, double seconds) override {
    return remote_.perform("POST", {.segments = {"sandboxes", sandbox, "extend"}},
                           json::dump(ExtendRequest{seconds}));
  }

  Task<Result<JobInfo>> job_info(const Caller& /*caller*/, Id job) override {
    return remote_.fetch<JobInfo>("GET", about(job, {}));
  }

  Task<Result<JobActionResult>> act_on_job(const Caller& /*caller*/, Id job,
                                           JobAction action) override {
    return remote_.fetch<JobActionResult>("POST", about(job, {std::string(name_of(action))}));
  }

  Task<Result<>> take_lease(const Caller& /*caller*/, Id job,
                            const LeaseRequest& request) override {
    return remote_.perform("PUT", about(job, {"lease"}), json::dump(request));
  }

  Task<Result<>> renew_lease(const Caller& /*caller*/, Id job, Id holder) override {
    return remote_.perform("POST", about(job, {"lease", "renew"}, {{"holder", holder}}));
  }

  Task<Result<>> release_lease(const Caller& /*caller*/, Id job, Id holder) override {
    return remote_.perform("DELETE", about(job, {"lease"}, {{"holder", holder}}));
  }

  Task<Result<>> start_worker(const Caller& /*caller*/, Id job,
                              const WorkerRequest& request) override {
    return remote_.perform("POST", about(job, {"workers"}), json::dump(request));
  }

  // The server checks the token of each call.
  Result<> check_worker(const Caller& /*caller*/) const override { return {}; }

  Task<Result<std::vector<RolloutResult>>> results(const Caller& /*caller*/, Id job,
                                                   int64_t after) override {
    return remote_.fetch_items<RolloutResult>("GET",
                                              about(job, {"results"}, {{"after", concat(after)}}));
  }

  Task<Result<>> ack(const Caller& /*caller*/, Id job, int64_t cursor) override {
    return remote_.perform("DELETE", about(job, {"results"}, {{"through", concat(cursor)}}));
  }

 private:
  static http::Target about(Id job, std::initializer_list<std::string> below,
                            std::vector<http::Parameter> query = {}) {
    http::Target target = {.segments = {"jobs", job}, .query = std::move(query)};
    target.segments.insert(target.segments.end(), below);
    return target;
  }

  static Task<Result<StringMap>> items_of(Task<Result<Annotations>> fetching) {
    DSEC_CO_ASSIGN(Annotations reply, co_await std::move(fetching));
    co_return std::move(reply.items);
  }

  const Remote& remote_;
};

}  // namespace

std::unique_ptr<Rollouts> remote_rollouts(const Remote& remote) {
  return std::make_unique<RemoteRollouts>(remote);
}

}  // namespace dsec
