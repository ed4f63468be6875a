#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <string>

#if defined(__SANITIZE_ADDRESS__)
// g++ 12 has these in its runtime, and no header for them.
extern "C" {
size_t __sanitizer_get_allocated_size(const volatile void* block);
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void*, size_t),
                                              void (*on_free)(const volatile void*));
}
#endif

namespace dsec::test {

// Fails the test if the process's memory rises by more than so much while this lives.
class MemoryCap {
 public:
  explicit MemoryCap(int64_t mib) : most_(reset_peak() + (mib << 20)) {}
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { EXPECT_LE(peak(), most_) << "the memory passed its cap"; }

 private:
#if defined(__SANITIZE_ADDRESS__)
  // The sanitizer keeps freed blocks resident, so live ones are counted instead.
  static void on_malloc(const volatile void* /*block*/, size_t size) {
    const int64_t now = live_ += static_cast<int64_t>(size);
    for (int64_t seen = peak_; seen < now && !peak_.compare_exchange_weak(seen, now);) continue;
  }
  static void on_free(const volatile void* block) {
    live_ -= static_cast<int64_t>(__sanitizer_get_allocated_size(block));
  }
  static int64_t reset_peak() {
    static const int hooks = __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
    EXPECT_NE(hooks, 0);
    return peak_ = live_.load();
  }
  static int64_t peak() { return peak_; }

  static inline std::atomic<int64_t> live_ = 0;
  static inline std::atomic<int64_t> peak_ = 0;
#else
  static int64_t reset_peak() {
    std::ofstream("/proc/self/clear_refs") << 5;
    return peak();
  }
  static int64_t peak() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmHWM:";) continue;
    int64_t kib = 0;
    EXPECT_TRUE(status >> kib);
    return kib << 10;
  }
#endif

  const int64_t most_;
};

}  // namespace dsec::test
