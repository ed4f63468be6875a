#pragma once

#include <condition_variable>
#include <set>

#include "layers/cache/server/layer_server.h"
#include "layers/cache/server/protocol.h"
#include "layers/cache/server/trouble_file.h"

namespace dsec::layers {

// The server's line to the layer server. Blocking, and safe from any thread.
class Supervisor {
 public:
  // One run of the layer server.
  struct Run {
    std::string generation;
    Fd root;  // of its FUSE mount
  };

  Supervisor(CacheOptions options, LayerServerOptions server, std::shared_ptr<TroubleFile> trouble)
      : options_(std::move(options)), server_(std::move(server)), trouble_(std::move(trouble)) {}

  // Finds the layer server or starts one. From one thread at a time.
  Result<> connect();
  bool has_died() const { return !trouble_->is_served(); }
  const TroubleFile& trouble() const { return *trouble_; }

  // Both wait a while for a dead layer server to be replaced.
  Result<std::shared_ptr<const Run>> current();
  Result<protocol::Reply> call(const protocol::Request& request);
  // Does not wait for that.
  Result<protocol::Reply> call_once(const protocol::Request& request);

  // Fails the calls under way, and all later ones.
  void close();

 private:
  Result<Fd> open_socket(bool listens) const;
  Result<protocol::Reply> exchange(Fd socket, const protocol::Request& request);
  Result<protocol::Reply> launch(const protocol::Request& hello);

  const CacheOptions options_;
  const LayerServerOptions server_;
  const std::shared_ptr<TroubleFile> trouble_;
  pid_t child_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Run> run_;
  std::set<int> calls_;  // their sockets
  bool closed_ = false;
};

}  // namespace dsec::layers
