#include "backends/microvm/qemu/monitor.h"

#include <array>
#include <thread>

#include "backends/microvm/patient_read.h"
#include "base/text.h"
#include "base/units.h"
#include "json/json.h"

namespace dsec::backends {
namespace {

constexpr size_t longest_reply = 64 * KiB;

// The members that we read, of whichever object QEMU sends.
struct QmpDetails {
  std::string status;
  std::string desc;
  std::string error_desc;

  static void fields(auto& self, auto&& visit) {
    visit("status", self.status);
    visit("desc", self.desc);
    visit("error-desc", self.error_desc);
  }
};

template <class Value>
struct QmpLine {
  std::optional<Value> value;
  std::optional<QmpDetails> error;

  static void fields(auto& self, auto&& visit) {
    visit("return", self.value);
    visit("error", self.error);
  }
};

class Monitor final : public VmmControl {
 public:
  Monitor(Fd socket, MayGoOn may_wait)
      : socket_(std::move(socket)), may_wait_(std::move(may_wait)) {}

  Result<> begin() { return order("qmp_capabilities"); }

  Result<> stop() override { return order("stop"); }
  Result<> run() override { return order("cont"); }

  Result<> save_devices(const Fd& file) override { return migrate("migrate", file); }
  Result<> load_devices(const Fd& file) override { return migrate("migrate-incoming", file); }

  Result<uint64_t> memory_address() override {
    DSEC_ASSIGN(const auto text,
                ask<std::string>("human-monitor-command", R"({"command-line":"gpa2hva 0"})"));
    // "Host virtual address for 0x0 (ram) is 0x7f0000000000"
    const auto address =
        parse_number<uint64_t>(trim(std::string_view(text).substr(text.rfind('x') + 1)), 16);
    if (!address) return platform_fault("QEMU does not say where the memory is: " + quote(text));
    return *address;
  }

 private:
  Result<> migrate(std::string_view command, const Fd& file) {
    DSEC_TRY(order("migrate-set-capabilities",
                   R"({"capabilities":[{"capability":"x-ignore-shared","state":true}]})"));
    DSEC_TRY(ask<QmpDetails>("getfd", R"({"fdname":"state"})", std::array{file.get()}));
    DSEC_TRY(order(command, R"({"uri":"fd:state"})"));
    for (;;) {
      DSEC_ASSIGN(const auto progress, ask<QmpDetails>("query-migrate", "{}"));
      if (progress.status == "completed") return {};
      if (progress.status == "failed")
        return platform_fault("QEMU failed with its state: " + quote(progress.error_desc));
      DSEC_TRY(may_wait_());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Result<> order(std::string_view command, std::string_view arguments = "{}") {
    DSEC_TRY(ask<QmpDetails>(command, arguments));
    return {};
  }

  template <class Value>
  Result<Value> ask(std::string_view command, std::string_view arguments,
                    std::span<const int> descriptors = {}) {
    DSEC_TRY(jail::send_message(
        socket_.get(), concat(R"({"execute":")", command, R"(","arguments":)", arguments, "}\n"),
        descriptors));
    // Its greeting and its events have neither member.
    for (;;) {
      DSEC_ASSIGN(const std::string text, next_line());
      const auto line = json::parse<QmpLine<Value>>(text, json::Unknown::ignore);
      if (!line) return platform_fault("QEMU's answer makes no sense: " + quote(text));
      if (line->error)
        return platform_fault(concat("QEMU refused ", command, ": ", quote(line->error->desc)));
      if (line->value) return *line->value;
      DSEC_TRY(may_wait_());
    }
  }

  Result<std::string> next_line() {
    while (!unread_.contains('\n')) {
      if (unread_.size() > longest_reply) return platform_fault("QEMU's answer is too long");
      DSEC_TRY(read_patiently(socket_, 4 * KiB, unread_, may_wait_));
    }
    std::string line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    return line;
  }

  Fd socket_;
  MayGoOn may_wait_;
  std::string unread_;
};

}  // namespace

Result<std::unique_ptr<VmmControl>> open_monitor(Fd socket, MayGoOn may_wait) {
  auto monitor = std::make_unique<Monitor>(std::move(socket), std::move(may_wait));
  DSEC_TRY(monitor->begin());
  return monitor;
}

}  // namespace dsec::backends
