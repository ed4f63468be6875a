#include "backends/fncall/runner.h"

#include <algorithm>

#include "backends/fncall/call.h"
#include "backends/fncall/slot_pool.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/text.h"
#include "jail/subprocess.h"
#include "wire/codec.h"

extern "C" {
// Placed by dsec_embed in CMakeLists.txt.
extern const char dsec_starter_begin, dsec_starter_end;
}

namespace dsec::backends {
namespace {

constexpr double seconds_before_warming_again = 60;

// Programs count the CPUs that they may use, so each call gets just its number: the least busy.
class CpuChooser {
 public:
  CpuChooser() {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &node_cpus())) cpus_.push_back({cpu});
    }
  }

  cpu_set_t take(size_t count) {
    const int here = sched_getcpu();
    const std::lock_guard lock(mutex_);
    const auto chosen = std::span(cpus_).first(std::min(count, cpus_.size()));
    // This thread is about to sleep, so its CPU is as good as free.
    std::ranges::partial_sort(cpus_, cpus_.begin() + std::ssize(chosen), {}, [&](const Cpu& cpu) {
      return std::pair(cpu.calls, cpu.number != here);
    });
    cpu_set_t set{};
    for (Cpu& cpu : chosen) {
      ++cpu.calls;
      CPU_SET(cpu.number, &set);
    }
    return set;
  }

  void give_back(const cpu_set_t& set) {
    const std::lock_guard lock(mutex_);
    for (Cpu& cpu : cpus_) cpu.calls -= CPU_ISSET(cpu.number, &set) ? 1 : 0;
  }

 private:
  struct Cpu {
    int number;
    int calls = 0;
  };

  std::mutex mutex_;
  std::vector<Cpu> cpus_;
};

class SlotRunner final : public StepRunner {
 public:
  SlotRunner(const JailParts& jail, Fd starter, const SlotLimits& limits)
      : pool_(jail, std::move(starter), limits) {}

  Result<StepResult> run(const Step& step) override {
    DSEC_ASSIGN(SlotPool::Taken taken, take_slot(step));
    const cpu_set_t cpus = cpus_.take(step.setting.cpu_count);
    const Defer give_back([&] {
      cpus_.give_back(cpus);
      pool_.give_back(std::move(taken));
    });
    return run_call(*taken.slot, step, cpus);
  }

  void shut_down() override { pool_.shut_down(); }

 private:
  Result<SlotPool::Taken> take_slot(const Step& step) {
    if (!step.setting.warm) return pool_.take(step.setting, step);
    if (!has_lately_failed(step.setting)) {
      Result<SlotPool::Taken> taken = pool_.take(step.setting, step);
      if (taken) return taken;
      DSEC_TRY(step.may_go_on());
      log_warning(concat(
          "calls of ", quote(join(step.argv, " ")),
          " start a fresh interpreter, since none could be made warm: ", taken.error().message));
      const std::lock_guard lock(mutex_);
      cold_until_[wire::encode(step.setting)] = after_seconds(seconds_before_warming_again);
    }
    SlotSetting cold = step.setting;
    cold.warm.reset();
    return pool_.take(cold, step);
  }

  bool has_lately_failed(const SlotSetting& setting) {
    const std::lock_guard lock(mutex_);
    std::erase_if(cold_until_, [](const auto& entry) { return entry.second < Clock::now(); });
    return !cold_until_.empty() && cold_until_.contains(wire::encode(setting));
  }

  SlotPool pool_;
  CpuChooser cpus_;
  std::mutex mutex_;
  std::map<std::string, Deadline> cold_until_;
};

}  // namespace

Result<std::unique_ptr<StepRunner>> StepRunner::open(const JailParts& jail,
                                                     const SlotLimits& limits) {
  DSEC_ASSIGN(Fd starter,
              jail::load_program("dsec-starter", {&dsec_starter_begin, &dsec_starter_end}));
  return std::make_unique<SlotRunner>(jail, std::move(starter), limits);
}

}  // namespace dsec::backends
