#include "cli/cluster/joining.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::cli {

Result<std::unique_ptr<meta::SharedStore>> open_cluster_store(const Config& config) {
  return meta::open_etcd({config.cluster.etcd, config.cluster.prefix, config.tls_dir});
}

Result<int> wait_for_etcd(const sigset_t& signals, const std::function<Result<>()>& step) {
  for (bool has_said = false;;) {
    const Result<> done = step();
    if (done) return 0;
    if (!done.error().retryable) return Failure(done.error());
    if (!std::exchange(has_said, true)) log_warning("waiting: " + done.error().message);
    const timespec pause = {.tv_nsec = 250'000'000};
    if (const int signal = sigtimedwait(&signals, nullptr, &pause); signal > 0) return signal;
  }
}

Result<cluster::Charter> find_or_found(meta::Store& store, const cluster::Charter& wanted) {
  DSEC_ASSIGN(std::optional<cluster::Charter> charter, cluster::read_charter(store));
  if (!charter && wanted.store.empty())
    return invalid_request(
        "there is no cluster in that etcd yet; to found one, give the --store that its nodes will "
        "share");
  if (!charter) {
    DSEC_TRY(store.exclusively([&]() -> Result<> {
      DSEC_ASSIGN(charter, cluster::read_charter(store));
      return charter ? Result<>() : store.put(cluster::charter_key, json::dump(wanted));
    }));
  }
  if (charter && !wanted.store.empty() && charter->store != wanted.store)
    return invalid_request(
        concat("the cluster's store is ", quote(charter->store), ", not ", quote(wanted.store)));
  return charter.value_or(wanted);
}

Result<> write_admin_token(const node::StateDir& state, const std::string& token) {
  const std::string path = state.file("admin.token");
  const Result<std::string> earlier = read_file(AT_FDCWD, path);
  if (earlier && trim(*earlier) == token) return {};
  if (earlier) {
    DSEC_TRY(replace_file(AT_FDCWD, path + ".before", *earlier, 0600));
    log_warning(concat("the cluster has another admin token; this machine's own is now in ", path,
                       ".before"));
  }
  return replace_file(AT_FDCWD, path, token, 0600);
}

}  // namespace dsec::cli
