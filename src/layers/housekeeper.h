#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "layers/gc/records.h"
#include "layers/names/names.h"
#include "layers/pins.h"

namespace dsec::layers {

// What the catalog does in the background, and tries again while the store is down.
class Housekeeper {
 public:
  struct Charges {
    ObjectStore& store;
    Cache& cache;
    Names& names;
    Claims& claims;
    Pins& pins;
  };

  Housekeeper(const Charges& charges, std::string node, NodeNote note);

  // Does now what it would do in the next seconds, so that the store says what this node uses.
  // Blocking.
  Result<> catch_up();

  // Never blocks.
  void write_claims_now();
  // From now on, what the previous server left and nobody holds is removed.
  void finish_adoption() { adopted_ = true; }

  // Lets go of every image that no sandbox uses, and removes from the cache what no name has.
  // Blocking.
  void let_go(double idle_seconds = 0);

  void stop();

 private:
  void write_claims(const std::stop_token& stop);
  void tidy(const std::stop_token& stop);
  // Each of these two does its work once.
  Result<> announce();
  Result<> clear_leftovers();
  void claim_local_names();
  void forget_unused(std::vector<std::string> layers);

  Charges charges_;
  std::string node_;
  NodeNote note_;
  Claim local_names_;  // other nodes cannot see those
  size_t local_names_claimed_ = 0;

  std::mutex announcing_;
  bool announced_ = false;
  std::atomic<bool> adopted_ = false;
  std::mutex clearing_;
  bool cleared_ = false;
  std::mutex forgetting_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool claims_waiting_ = true;
  // Apart, so that no chore holds up a claim.
  std::jthread claim_writer_;
  std::jthread tidier_;
};

}  // namespace dsec::layers
