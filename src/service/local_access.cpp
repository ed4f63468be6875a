#include <algorithm>

#include "async/worker_pool.h"
#include "auth/management.h"
#include "auth/quotas.h"
#include "base/text.h"
#include "service/access.h"
#include "service/images.h"

namespace dsec {
namespace {

std::string scope_of(const Caller& caller) {
  return caller.is_operator && caller.project == default_project ? "" : caller.project;
}

class LocalAccess final : public Access {
 public:
  LocalAccess(Directory& directory, AuditLog& log, const Quotas& quotas, Images& images,
              WorkerPool& worker)
      : directory_(directory),
        log_(log),
        management_(directory, log),
        quotas_(quotas),
        images_(images),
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
    DSEC_CO_ASSIGN(ProjectInfo project, co_await worker_.run(work));
    project.usage = quotas_.usage(name);
    co_return project;
  }

  Task<Result<std::vector<ProjectInfo>>> projects(const Caller& caller) override {
    auto work = [&]() -> Result<std::vector<ProjectInfo>> {
      std::vector<ProjectInfo> found = directory_.projects(scope_of(caller));
      for (ProjectInfo& project : found) project.usage = quotas_.usage(project.name);
      return found;
    };
    co_return co_await worker_.run(work);
  }

  Task<Result<>> remove_project(const Caller& caller, Id name) override {
    Result<std::vector<ImageInfo>> images;
    Result<std::vector<ImportBatch>> batches;
    if (const Result<Caller> inside = directory_.caller_for(caller.token, name)) {
      batches = co_await images_.list_batches(*inside);
      images = co_await images_.list(*inside);
    }
    const std::function<Result<>()> check_is_empty = [&]() -> Result<> {
      DSEC_TRY(images);
      DSEC_TRY(batches);
      const bool has_sandboxes = quotas_.usage(name).sandboxes > 0;
      if (!has_sandboxes && images->empty() && std::ranges::all_of(*batches, &ImportBatch::done))
        return {};
      return invalid_request(concat("the project ", quote(name), " still has ",
                                    has_sandboxes ? "sandboxes" : "images"));
    };
    auto work = [&] { return management_.remove_project(caller, name, check_is_empty); };
    co_return co_await worker_.run(work);
  }

  Task<Result<PrincipalInfo>> set_principal(const Caller& caller, Id name,
                                            const PrincipalRequest& request) override {
    auto work = [&] { return management_.set_principal(caller, name, request); };
    co_return co_await worker_.run(work);
  }

  Task<Result<std::vector<PrincipalInfo>>> principals(const Caller& caller) override {
    DSEC_CO_TRY(caller.check(Right::manage, "a list of principals"));
    auto work = [&] {
      return Result<std::vector<PrincipalInfo>>(directory_.principals(scope_of(caller)));
    };
    co_return co_await worker_.run(work);
  }

  Task<Result<>> remove_principal(const Caller& caller, Id name) override {
    auto work = [&] { return management_.remove_principal(caller, name); };
    co_return co_await worker_.run(work);
  }

  Task<Result<TokenInfo>> issue_token(const Caller& caller, const TokenRequest& request) override {
    auto work = [&] { return management_.issue_token(caller, request); };
    co_return co_await worker_.run(work);
  }

  Task<Result<std::vector<TokenInfo>>> tokens(const Caller& caller) override {
    DSEC_CO_TRY(caller.check(Right::manage, "a list of tokens"));
    auto work = [&]() -> Result<std::vector<TokenInfo>> {
      std::vector<TokenInfo> found = directory_.tokens(scope_of(caller));
      std::ranges::sort(found, {}, &TokenInfo::created_at);
      return found;
    };
    co_return co_await worker_.run(work);
  }

  Task<Result<>> revoke_token(const Caller& caller, Id id) override {
    auto work = [&] { return management_.revoke_token(caller, id); };
    co_return co_await worker_.run(work);
  }

  Task<Result<AuditPage>> audit_log(const Caller& caller, int64_t after) override {
    DSEC_CO_TRY(caller.check(Right::manage, "the audit log"));
    const std::function<bool(const AuditEntry&)> is_wanted =
        [scope = scope_of(caller)](const AuditEntry& entry) {
          return scope.empty() || is_within(entry.project, scope);
        };
    auto work = [&] { return log_.read(after, is_wanted); };
    co_return co_await worker_.run(work);
  }

 private:
  const Directory& directory_;
  const AuditLog& log_;
  Management management_;
  const Quotas& quotas_;
  Images& images_;
  WorkerPool& worker_;
};

}  // namespace

std::unique_ptr<Access> local_access(Directory& directory, AuditLog& log, const Quotas& quotas,
                                     Images& images, WorkerPool& worker) {
  return std::make_unique<LocalAccess>(directory, log, quotas, images, worker);
}

}  // namespace dsec
