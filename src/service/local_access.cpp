#include <algorithm>

#include "async/worker_pool.h"
#include "auth/management.h"
#include "auth/quotas.h"
#include "base/text.h"
#include "service/access.h"

namespace dsec {
namespace {

std::string scope_of(const Caller& caller) {
  return caller.is_operator && caller.project == default_project ? "" : caller.project;
}

class LocalAccess final : public Access {
 public:
  LocalAccess(meta::Store& store, Directory& directory, const Quotas& quotas, HasImages has_images,
              WorkerPool& worker)
      : store_(store),
        directory_(directory),
        log_(store),
        management_(directory, log_),
        quotas_(quotas),
        has_images_(std::move(has_images)),
        worker_(worker) {}

  Task<Result<Identity>> identity(const Caller& caller) override {
    Identity found = {caller.principal, caller.project, list_of(caller.rights)};
    if (const auto token = directory_.token(caller.token)) {
      found.token = token->info.id;
      found.expires_at = token->info.expires_at;
    }
    co_return found;
  }

  Task<Result<ProjectInfo>> set_project(const Caller& caller, Id name,
                                        const ProjectRequest& request) override {
    auto work = [&] { return management_.set_project(caller, name, request); };
    DSEC_CO_ASSIGN(ProjectInfo project, co_await change(caller, work));
    project.usage = quotas_.usage(name);
    co_return project;
  }

  Task<Result<std::vector<ProjectInfo>>> projects(const Caller& caller) override {
    auto work = [&]() -> Result<std::vector<ProjectInfo>> {
      std::vector<ProjectInfo> found = directory_.projects(scope_of(caller));
      for (ProjectInfo& project : found) project.usage = quotas_.usage(project.name);
      return found;
    };
    co_return co_await run_in_turn(caller, work);
  }

  Task<Result<>> remove_project(const Caller& caller, Id name) override {
    Result<bool> has_images = false;
    if (const Result<Caller> inside = directory_.caller_for(caller.token, name))
      has_images = co_await has_images_(*inside);
    const std::function<Result<>()> check_is_empty = [&]() -> Result<> {
      DSEC_TRY(has_images);
      const bool has_sandboxes = quotas_.usage(name).sandboxes > 0;
      if (!has_sandboxes && !*has_images) return {};
      return invalid_request(concat("the project ", quote(name), " still has ",
                                    has_sandboxes ? "sandboxes" : "images"));
    };
    auto work = [&] { return management_.remove_project(caller, name, check_is_empty); };
    co_return co_await change(caller, work);
  }

  Task<Result<PrincipalInfo>> set_principal(const Caller& caller, Id name,
                                            const PrincipalRequest& request) override {
    auto work = [&] { return management_.set_principal(caller, name, request); };
    co_return co_await change(caller, work);
  }

  Task<Result<std::vector<PrincipalInfo>>> principals(const Caller& caller) override {
    DSEC_CO_TRY(caller.check(Right::manage, "a list of principals"));
    auto work = [&] {
      return Result<std::vector<PrincipalInfo>>(directory_.principals(scope_of(caller)));
    };
    co_return co_await run_in_turn(caller, work);
  }

  Task<Result<>> remove_principal(const Caller& caller, Id name) override {
    auto work = [&] { return management_.remove_principal(caller, name); };
    co_return co_await change(caller, work);
  }

  Task<Result<TokenInfo>> issue_token(const Caller& caller, const TokenRequest& request) override {
    auto work = [&] { return management_.issue_token(caller, request); };
    co_return co_await change(caller, work);
  }

  Task<Result<std::vector<TokenInfo>>> tokens(const Caller& caller) override {
    DSEC_CO_TRY(caller.check(Right::manage, "a list of tokens"));
    auto work = [&]() -> Result<std::vector<TokenInfo>> {
      std::vector<TokenInfo> found = directory_.tokens(scope_of(caller));
      std::ranges::sort(found, {}, &TokenInfo::created_at);
      return found;
    };
    co_return co_await run_in_turn(caller, work);
  }

  Task<Result<>> revoke_token(const Caller& caller, Id id) override {
    auto work = [&] { return management_.revoke_token(caller, id); };
    co_return co_await change(caller, work);
  }

  Task<Result<AuditPage>> audit_log(const Caller& caller, int64_t after) override {
    DSEC_CO_TRY(caller.check(Right::manage, "the audit log"));
    const std::function<bool(const AuditEntry&)> is_wanted =
        [scope = scope_of(caller)](const AuditEntry& entry) {
          return scope.empty() || is_within(entry.project, scope);
        };
    auto work = [&] { return log_.read(after, is_wanted); };
    co_return co_await run_in_turn(caller, work);
  }

 private:
  // A tenant has one call at a time in the worker's queue, so none can hold up another's
  // revocation.
  template <class Work>
  auto run_in_turn(const Caller& caller, Work& work) -> Task<decltype(work())> {
    if (caller.is_operator) co_return co_await worker_.run(work);
    const Event done;
    std::unique_lock lock(mutex_);
    std::optional<Event> before = std::exchange(last_calls_[tenant_of(caller.home)], done);
    lock.unlock();
    if (before && !before->is_set()) co_await before->wait();
    auto result = co_await worker_.run(work);
    done.set();
    co_return result;
  }

  template <class Work>
  auto change(const Caller& caller, Work& work) -> Task<decltype(work())> {
    auto alone = [&] {
      decltype(work()) result;
      const Result<> ran = store_.exclusively([&] {
        result = work();
        return Result<>();
      });
      if (!ran) result = Failure(ran.error());
      return result;
    };
    co_return co_await run_in_turn(caller, alone);
  }

  meta::Store& store_;
  const Directory& directory_;
  AuditLog log_;
  Management management_;
  const Quotas& quotas_;
  HasImages has_images_;
  WorkerPool& worker_;
  std::mutex mutex_;
  std::map<std::string, std::optional<Event>> last_calls_;  // by tenant
};

}  // namespace

std::unique_ptr<Access> local_access(meta::Store& store, Directory& directory, const Quotas& quotas,
                                     HasImages has_images, WorkerPool& worker) {
  return std::make_unique<LocalAccess>(store, directory, quotas, std::move(has_images), worker);
}

}  // namespace dsec
