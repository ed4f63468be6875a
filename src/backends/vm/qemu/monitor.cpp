#include "backends/vm/qemu/monitor.h"

#include <array>
#include <thread>

#include "backends/vm/qemu/qmp.h"

namespace dsec::backends {
namespace {

class Monitor final : public VmmControl {
 public:
  explicit Monitor(Qmp qmp) : qmp_(std::move(qmp)) {}

  Result<> stop() override { return qmp_.order("stop"); }
  Result<> run() override { return qmp_.order("cont"); }

  Result<> save_devices(const Fd& file) override { return migrate("migrate", file); }
  Result<> load_devices(const Fd& file) override { return migrate("migrate-incoming", file); }

  Result<uint64_t> memory_address() override {
    DSEC_ASSIGN(const auto text, qmp_.ask_in_words("gpa2hva 0"));
    // "Host virtual address for 0x0 (ram) is 0x7f0000000000"
    const auto address =
        parse_number<uint64_t>(trim(std::string_view(text).substr(text.rfind('x') + 1)), 16);
    if (!address) return platform_fault("QEMU does not say where the memory is: " + quote(text));
    return *address;
  }

 private:
  Result<> migrate(std::string_view command, const Fd& file) {
    DSEC_TRY(qmp_.order("migrate-set-capabilities",
                        R"({"capabilities":[{"capability":"x-ignore-shared","state":true}]})"));
    DSEC_TRY(qmp_.order("getfd", R"({"fdname":"state"})", std::array{file.get()}));
    DSEC_TRY(qmp_.order(command, R"({"uri":"fd:state"})"));
    for (;;) {
      DSEC_ASSIGN(const auto progress, qmp_.ask("query-migrate"));
      if (progress.status == "completed") return {};
      if (progress.status == "failed")
        return platform_fault("QEMU failed with its state: " + quote(progress.error_desc));
      DSEC_TRY(qmp_.may_wait());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Qmp qmp_;
};

}  // namespace

Result<std::unique_ptr<VmmControl>> open_monitor(Fd socket, MayGoOn may_wait) {
  DSEC_ASSIGN(Qmp qmp, Qmp::open(std::move(socket), std::move(may_wait)));
  return std::make_unique<Monitor>(std::move(qmp));
}

}  // namespace dsec::backends
