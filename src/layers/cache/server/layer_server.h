#pragma once

#include <sys/types.h>

#include <functional>

#include "layers/cache/cache.h"
#include "model/stats.h"

// The layer server: a process that outlives the server, owns the cache, and serves the data of
// partly cached layers to the kernel.
namespace dsec::layers {

// Fails, with the reason, on a host where it cannot run.
Result<> probe_layer_server();

// The process's whole life. Returns only if it cannot start.
Result<> run_layer_server();

struct LayerServerOptions {
  std::string state_dir;
  // Ends any layer server of this state directory and waits for that. Then starts a child that
  // calls `run_layer_server`, with `descriptors` as 3, 4 and so on, and `log` as its output.
  std::function<Result<pid_t>(const std::vector<int>& descriptors, int log)> launch;
};

class ServedCache : public Cache {
 public:
  // Until this is called, what the previous server held stays held.
  virtual void finish_adoption() = 0;

  // Zeros from a layer server that is too old to say.
  virtual Result<CacheUse> use() = 0;
};

// Finds the layer server or starts one, gives it `options` and this process's environment, and
// starts it again whenever it dies.
Result<std::unique_ptr<ServedCache>> open_served_cache(const CacheOptions& options,
                                                       LayerServerOptions server);

// Once the layer server has been ended. Keeps the cache and the log.
void remove_layer_server_files(const std::string& state_dir);

}  // namespace dsec::layers
