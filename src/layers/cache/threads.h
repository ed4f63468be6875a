#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace dsec::layers {

// Threads for calls that can hang. One is added whenever all are busy, up to a limit, and one that
// has had no job for `idle_seconds` ends. The last stays, in case no other can be made.
class Workers {
 public:
  explicit Workers(size_t most, double idle_seconds = 10)
      : most_(most), idle_seconds_(idle_seconds) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  // Waits for the jobs that have begun, and drops the rest.
  ~Workers();

  // If no thread can be made, the job waits for one that exists or for the next call.
  void post(std::function<void()> job);
  // How many jobs may run at once.
  void set_limit(size_t most);

 private:
  void add_threads();
  void work();
  // Gives the thread that retired before, for the caller to join.
  std::thread retire();

  size_t most_;
  const double idle_seconds_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> jobs_;
  size_t busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
  std::thread retired_;
};

// Runs a step at intervals, on a thread of its own.
class Ticker {
 public:
  Ticker(double seconds, std::function<void()> step);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker();

  // Brings the next step forward.
  void wake();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace dsec::layers
