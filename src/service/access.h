#pragma once

#include <functional>
#include <memory>

#include "async/task.h"
#include "model/access.h"

namespace dsec {

namespace meta {
class Store;
}
class Directory;
class Quotas;
class WorkerPool;

// Who may do what. Listings cover the caller's project and those within it, and for the operator in
// the default project, all.
class Access {
 public:
  using Id = const std::string&;

  virtual ~Access() = default;

  virtual Task<Result<Identity>> identity(const Caller& caller) = 0;

  // Makes it, or changes it.
  virtual Task<Result<ProjectInfo>> set_project(const Caller& caller, Id name,
                                                const ProjectRequest& request) = 0;
  virtual Task<Result<std::vector<ProjectInfo>>> projects(const Caller& caller) = 0;
  // Fails while it has subprojects, sandboxes or images.
  virtual Task<Result<>> remove_project(const Caller& caller, Id name) = 0;

  virtual Task<Result<PrincipalInfo>> set_principal(const Caller& caller, Id name,
                                                    const PrincipalRequest& request) = 0;
  virtual Task<Result<std::vector<PrincipalInfo>>> principals(const Caller& caller) = 0;
  virtual Task<Result<>> remove_principal(const Caller& caller, Id name) = 0;

  virtual Task<Result<TokenInfo>> issue_token(const Caller& caller,
                                              const TokenRequest& request) = 0;
  virtual Task<Result<std::vector<TokenInfo>>> tokens(const Caller& caller) = 0;
  // With those that it has issued.
  virtual Task<Result<>> revoke_token(const Caller& caller, Id id) = 0;

  virtual Task<Result<AuditPage>> audit_log(const Caller& caller, int64_t after) = 0;
};

// Whether the caller's project has images, or imports under way.
using HasImages = std::function<Task<Result<bool>>(const Caller&)>;

// `store` is the directory's, and `worker` has one thread. All of these must last until the event
// loops stop.
std::unique_ptr<Access> local_access(meta::Store& store, Directory& directory, const Quotas& quotas,
                                     HasImages has_images, WorkerPool& worker);

}  // namespace dsec
