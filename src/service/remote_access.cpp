#include "base/text.h"
#include "service/access.h"
#include "service/remote.h"

namespace dsec {
namespace {

class RemoteAccess final : public Access {
 public:
  explicit RemoteAccess(const Remote& remote) : remote_(remote) {}

  Task<Result<Identity>> identity(const Caller& /*caller*/) override {
    return remote_.fetch<Identity>("GET", {.segments = {"identity"}});
  }

  Task<Result<ProjectInfo>> set_project(const Caller& /*caller*/, Id name,
                                        const ProjectRequest& request) override {
    return remote_.fetch<ProjectInfo>("PUT", {.segments = {"projects", name}}, json::dump(request));
  }

  Task<Result<std::vector<ProjectInfo>>> projects(const Caller& /*caller*/) override {
    return remote_.fetch_items<ProjectInfo>("GET", {.segments = {"projects"}});
  }

  Task<Result<>> remove_project(const Caller& /*caller*/, Id name) override {
    return remote_.perform("DELETE", {.segments = {"projects", name}});
  }

  Task<Result<PrincipalInfo>> set_principal(const Caller& /*caller*/, Id name,
                                            const PrincipalRequest& request) override {
    return remote_.fetch<PrincipalInfo>("PUT", {.segments = {"principals", name}},
                                        json::dump(request));
  }

  Task<Result<std::vector<PrincipalInfo>>> principals(const Caller& /*caller*/) override {
    return remote_.fetch_items<PrincipalInfo>("GET", {.segments = {"principals"}});
  }

  Task<Result<>> remove_principal(const Caller& /*caller*/, Id name) override {
    return remote_.perform("DELETE", {.segments = {"principals", name}});
  }

  Task<Result<TokenInfo>> issue_token(const Caller& /*caller*/,
                                      const TokenRequest& request) override {
    return remote_.fetch<TokenInfo>("POST", {.segments = {"tokens"}}, json::dump(request));
  }

  Task<Result<std::vector<TokenInfo>>> tokens(const Caller& /*caller*/) override {
    return remote_.fetch_items<TokenInfo>("GET", {.segments = {"tokens"}});
  }

  Task<Result<>> revoke_token(const Caller& /*caller*/, Id id) override {
    return remote_.perform("DELETE", {.segments = {"tokens", id}});
  }

  Task<Result<AuditPage>> audit_log(const Caller& /*caller*/, int64_t after) override {
    return remote_.fetch<AuditPage>(
        "GET", {.segments = {"audit-log"}, .query = {{"after", concat(after)}}});
  }

 private:
  const Remote& remote_;
};

}  // namespace

std::unique_ptr<Access> remote_access(const Remote& remote) {
  return std::make_unique<RemoteAccess>(remote);
}

}  // namespace dsec
