#include "api/native/routes.h"
#include "service/rollouts.h"

namespace dsec::api {
namespace {

const std::string& job_in(const Call& call) { return call.arguments.at(0); }

Task<Result<>> describe_job(Call& call) {
  auto info = co_await call.services.rollouts->job_info(call.caller, job_in(call));
  co_return co_await call.reply_json(std::move(info));
}

template <JobAction action>
Task<Result<>> act_on_job(Call& call) {
  auto result = co_await call.services.rollouts->act_on_job(call.caller, job_in(call), action);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> take_lease(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<LeaseRequest>());
  auto done = co_await call.services.rollouts->take_lease(call.caller, job_in(call), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> renew_lease(Call& call) {
  DSEC_CO_ASSIGN(const std::string holder, call.query.required("holder"));
  auto done = co_await call.services.rollouts->renew_lease(call.caller, job_in(call), holder);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> release_lease(Call& call) {
  DSEC_CO_ASSIGN(const std::string holder, call.query.required("holder"));
  auto done = co_await call.services.rollouts->release_lease(call.caller, job_in(call), holder);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> start_worker(Call& call) {
  DSEC_CO_ASSIGN(auto request, co_await call.read_json<WorkerRequest>());
  StringMap& env = request.command.env;
  env["DSEC_URL"] = api_url_for_workers;
  env["DSEC_TOKEN"] =
      call.services.authenticator.sign_worker(call.caller, job_in(call), request.sandbox);
  env["DSEC_JOB"] = job_in(call);
  env["DSEC_WORKER"] = request.sandbox;
  auto done = co_await call.services.rollouts->start_worker(call.caller, job_in(call), request);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> list_results(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  auto found =
      co_await call.services.rollouts->results(call.caller, job_in(call), after.value_or(0));
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> acknowledge(Call& call) {
  DSEC_CO_TRY(call.query.required("through"));
  DSEC_CO_ASSIGN(const std::optional<int64_t> cursor, call.query.whole_number("through"));
  auto done = co_await call.services.rollouts->ack(call.caller, job_in(call), cursor.value_or(0));
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<Route> job_routes() {
  return {
      {"GET", "/v1/jobs/{job}", describe_job},
      {"POST", "/v1/jobs/{job}/pause", act_on_job<JobAction::pause>},
      {"POST", "/v1/jobs/{job}/resume", act_on_job<JobAction::resume>},
      {"POST", "/v1/jobs/{job}/stop", act_on_job<JobAction::stop>},
      {"PUT", "/v1/jobs/{job}/lease", take_lease},
      {"POST", "/v1/jobs/{job}/lease/renew", renew_lease, {"holder"}},
      {"DELETE", "/v1/jobs/{job}/lease", release_lease, {"holder"}},
      {"POST", "/v1/jobs/{job}/workers", start_worker},
      {"GET", "/v1/jobs/{job}/results", list_results, {"after"}},
      {"DELETE", "/v1/jobs/{job}/results", acknowledge, {"through"}},
  };
}

}  // namespace dsec::api
