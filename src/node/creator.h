#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "node/lifecycle.h"
#include "node/plan.h"

namespace dsec::node {

// Makes groups of sandboxes, all or none, and hands them to the lifecycle. Nothing is recorded
// until a group is whole: what a crash leaves before that has no record, which is how recovery
// knows it.
class Creator {
 public:
  using Infos = std::vector<SandboxInfo>;

  Creator(std::string node, layers::Catalog& catalog, backends::Backend& backend, Records& records,
          Admission& admission, Lifecycle& lifecycle)
      : node_(std::move(node)),
        catalog_(catalog),
        backend_(backend),
        records_(records),
        admission_(admission),
        lifecycle_(lifecycle) {}

  Task<Result<Infos>> create(const Caller& caller, const CreateRequest& request);
  Task<Result<>> cancel(const Caller& caller, const std::string& request_id);

 private:
  // A create under way.
  struct Attempt {
    Event wake;       // ends the wait for admission
    Event abandoned;  // cancelled, failed, or over
    Event over;
  };
  using Name = std::pair<std::string, std::string>;  // a project and a request id or key

  Task<Result<std::optional<Infos>>> find_earlier(const Caller& caller,
                                                  const CreateRequest& request);
  Task<Result<Infos>> make_group(const Caller& caller, const CreateRequest& request,
                                 Deadline deadline, const Attempt& attempt);
  Task<Result<std::vector<std::string>>> start_all(const Plan& plan, size_t count,
                                                   const Event& abandoned);
  Task<> discard(const std::vector<std::string>& handles);
  Record record_for(const Caller& caller, const CreateRequest& request, const Plan& plan,
                    std::string handle) const;

  std::string node_;
  layers::Catalog& catalog_;
  backends::Backend& backend_;
  Records& records_;
  Admission& admission_;
  Lifecycle& lifecycle_;

  std::mutex mutex_;
  std::map<Name, Attempt> by_request_id_;
  std::map<Name, Attempt> by_key_;
  std::deque<Name> cancelled_early_;
};

}  // namespace dsec::node
