#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "backends/vm/qemu/monitor.h"
#include "backends/vm/qemu/qmp.h"
#include "base/defer.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/units.h"
#include "layers/positioned_io.h"

namespace dsec::backends {
namespace {

constexpr size_t largest_screenshot = 64 * MiB;
constexpr int64_t pointer_steps = 0x8000;

struct QmpChardev {
  std::string label;
  bool is_open = false;

  static void fields(auto& self, auto&& visit) {
    visit("label", self.label);
    visit("frontend-open", self.is_open);
  }
};

std::string event_json(const DeviceEvent& event) {
  auto axis = [](const char* name, double share) {
    return concat(R"({"type":"abs","data":{"axis":")", name, R"(","value":)",
                  static_cast<int64_t>(share * pointer_steps), "}}");
  };
  if (event.kind == DeviceEvent::Kind::position)
    return concat(axis("x", event.x), ",", axis("y", event.y));
  const char* const down = event.is_down ? "true" : "false";
  if (event.kind == DeviceEvent::Kind::button)
    return concat(R"({"type":"btn","data":{"down":)", down, R"(,"button":")", event.name, R"("}})");
  return concat(R"({"type":"key","data":{"down":)", down, R"(,"key":{"type":"qcode","data":")",
                event.name, R"("}}})");
}

class PcMonitor final : public PcControl {
 public:
  explicit PcMonitor(Qmp qmp) : qmp_(std::move(qmp)) {}

  Result<PcState> state() override {
    DSEC_ASSIGN(const QmpDetails machine, qmp_.ask("query-status"));
    DSEC_ASSIGN(const auto chardevs, qmp_.ask<std::vector<QmpChardev>>("query-chardev"));
    const auto link = std::ranges::find(chardevs, "link", &QmpChardev::label);
    return PcState{.is_running = machine.status == "running",
                   .guest_port_is_open = link != chardevs.end() && link->is_open,
                   .has_disk_error = machine.status == "io-error",
                   .disk_has_met_limit = qmp_.has_heard_of_size_limit(),
                   .has_crashed = machine.status == "internal-error"};
  }

  Result<bool> await_news(int wake, int milliseconds) override {
    return qmp_.await_event(wake, milliseconds);
  }

  Result<> run() override { return qmp_.order("cont"); }

  Result<std::string> screenshot() override { return dump_screen("png", largest_screenshot); }

  Result<ScreenSize> screen_size() override {
    DSEC_ASSIGN(std::string start, dump_screen("ppm", 32));
    // "P6\n1280 800\n255\n"
    std::ranges::replace(start, '\n', ' ');
    std::vector<std::string_view> words = split(start, ' ');
    words.resize(3);
    const ScreenSize size = {parse_number<int64_t>(words[1]).value_or(0),
                             parse_number<int64_t>(words[2]).value_or(0)};
    if (size.width <= 0 || size.height <= 0) return platform_fault("QEMU's screen has no size");
    return size;
  }

  Result<> add_viewer(const Fd& socket) override {
    DSEC_TRY(qmp_.order("getfd", R"({"fdname":"viewer"})", std::array{socket.get()}));
    return qmp_.order("add_client", R"({"protocol":"vnc","fdname":"viewer"})");
  }

  Result<bool> send(std::span<const DeviceEvent> events) override {
    std::vector<std::string> items;
    std::ranges::transform(events, std::back_inserter(items), event_json);
    const std::string arguments = concat(R"({"events":[)", join(items, ","), "]}");
    const Result<> sent = qmp_.order("input-send-event", arguments);
    if (!sent && !sent.error().message.contains("VM not running")) return Failure(sent.error());
    return sent.has_value();
  }

  // The lowest bit of the keyboard controller's status. Reading it changes nothing.
  Result<bool> has_unread_keys() override {
    DSEC_ASSIGN(const std::string text, qmp_.ask_in_words("i /b 0x64"));
    // "portb[0x0064] = 0x1c"
    const auto status =
        parse_number<int>(trim(std::string_view(text).substr(text.rfind('x') + 1)), 16);
    if (!status) return platform_fault("QEMU does not give the keyboard's state: " + quote(text));
    return (*status & 1) != 0;
  }

 private:
  // Gives at most its first `most` bytes.
  Result<std::string> dump_screen(const char* format, size_t most) {
    DSEC_ASSIGN(const Fd file, DSEC_SYS_FD("memfd_create", memfd_create("screen", MFD_CLOEXEC)));
    // QEMU wants one that is open just as it would open the file.
    DSEC_ASSIGN(const Fd writable, open_at(AT_FDCWD, path_of(file.get()), O_WRONLY));
    DSEC_ASSIGN(const QmpDetails added, qmp_.ask("add-fd", "{}", std::array{writable.get()}));
    const Result<> dumped = qmp_.order(
        "screendump",
        concat(R"({"filename":"/dev/fdset/)", added.fdset_id, R"(","format":")", format, R"("})"));
    best_effort(qmp_.order("remove-fd", concat(R"({"fdset-id":)", added.fdset_id, "}")));
    // QEMU keeps the file for as long as the machine stands still.
    const Defer empty([&] { best_effort(DSEC_SYS("empty a file", ftruncate(file.get(), 0))); });
    DSEC_ASSIGN(const size_t size, DSEC_SYS("seek", lseek(file.get(), 0, SEEK_END)));
    if (size >= largest_screenshot)
      return caused_by(Cause::sandbox, quota_exceeded("the machine has made its screen too large"));
    DSEC_TRY(dumped);
    std::string bytes(std::min(size, most), '\0');
    DSEC_TRY(layers::read_at(file.get(), 0, bytes));
    return bytes;
  }

  Qmp qmp_;
};

}  // namespace

Result<std::unique_ptr<PcControl>> open_pc_monitor(Fd socket, MayGoOn may_wait) {
  DSEC_ASSIGN(Qmp qmp, Qmp::open(std::move(socket), std::move(may_wait)));
  return std::make_unique<PcMonitor>(std::move(qmp));
}

}  // namespace dsec::backends
