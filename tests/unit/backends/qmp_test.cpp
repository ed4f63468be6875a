#include "backends/vm/qemu/qmp.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <thread>

#include "backends/vm/qemu/monitor.h"
#include "base/descriptor_passing.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/units.h"
#include "memory_cap.h"

namespace dsec::backends {
namespace {

struct QmpCommand {
  std::string name;
  std::string id;

  static void fields(auto& self, auto&& visit) {
    visit("execute", self.name);
    visit("id", self.id);
  }

  std::string answer(std::string_view value) const {
    return concat(R"({"return": )", value, R"(, "id": ")", id, "\"}\r\n");
  }
  std::string answer_status(std::string_view status) const {
    return answer(concat(R"({"status": ")", status, "\"}"));
  }
};

// Writes a byte at a time. It ends when its client has closed.
class FakeQemu {
 public:
  using Respond = std::function<std::string(const QmpCommand&)>;

  explicit FakeQemu(Respond respond) : respond_(std::move(respond)) {}

  // Those that came with commands. Only for `respond`.
  const std::vector<Fd>& descriptors() const { return descriptors_; }

  Fd connect() {
    auto ends = make_socket_pair(SOCK_STREAM).value();
    thread_ = std::jthread([this, own = std::move(ends.second)] { serve(own); });
    return std::move(ends.first);
  }

 private:
  void serve(const Fd& own) {
    auto say = [&](std::string_view text) {
      for (const char byte : text) send(own.get(), &byte, 1, MSG_NOSIGNAL);
    };
    say(R"({"QMP": {"version": {}, "capabilities": ["oob"]}})"
        "\r\n");
    std::string line;
    for (char byte = 0; receive_with_descriptors("read", own.get(), {&byte, 1}, 2, descriptors_);) {
      line += byte;
      if (byte == '\n')
        say(respond_(
            json::parse<QmpCommand>(std::exchange(line, ""), json::Unknown::ignore).value()));
    }
  }

  Respond respond_;
  std::vector<Fd> descriptors_;
  std::jthread thread_;
};

Result<> wait_for_ever() { return {}; }

TEST(Qmp, TakesOnlyTheAnswerToItsOwnCommand) {
  FakeQemu qemu([](const QmpCommand& command) {
    return QmpCommand{.id = "earlier-1"}.answer(R"("of another type")") +
           R"({"error": {"class": "GenericError", "desc": "not ours"}, "id": "earlier-2"})"
           "\r\n"
           R"({"event": "BLOCK_IO_ERROR", "data": {"reason": "File too large"}})"
           "\r\n" +
           command.answer_status(command.name);
  });
  Qmp qmp = Qmp::open(qemu.connect(), wait_for_ever).value();
  EXPECT_EQ(qmp.ask("first").value().status, "first");
  EXPECT_EQ(qmp.ask("second").value().status, "second");
  EXPECT_TRUE(qmp.has_heard_of_size_limit());
}

TEST(PcMonitor, ReadsNoScreenshotThatIsTooLarge) {
  std::atomic<off_t> size = 0;
  FakeQemu qemu([&](const QmpCommand& command) {
    if (command.name == "screendump") {
      EXPECT_EQ(ftruncate(qemu.descriptors().back().get(), size), 0);
    }
    return command.answer(R"({"fdset-id": 1})");
  });
  const auto monitor = open_pc_monitor(qemu.connect(), wait_for_ever).value();
  size = (64 * MiB) - 1;
  EXPECT_EQ(std::ssize(monitor->screenshot().value()), size);

  const test::MemoryCap cap(8);
  for (const off_t too_large : {64 * MiB, 1024 * GiB}) {
    size = too_large;
    const Error refusal = monitor->screenshot().error();
    EXPECT_EQ(refusal.code, ErrorCode::quota_exceeded);
    EXPECT_EQ(refusal.cause, Cause::sandbox);
  }
}

TEST(Qmp, AnErrorWithNoIdIsItsOwn) {
  FakeQemu qemu([](const QmpCommand& command) -> std::string {
    if (command.name == "qmp_capabilities") return command.answer("{}");
    return R"({"error": {"class": "GenericError", "desc": "JSON parse error"}})"
           "\r\n";
  });
  Qmp qmp = Qmp::open(qemu.connect(), wait_for_ever).value();
  EXPECT_EQ(qmp.order("stop").error().message, "QEMU refused stop: 'JSON parse error'");
}

// Each query takes a step through these pairs of the migration's status and the machine's.
class QmpMigration : public testing::Test {
 protected:
  std::unique_ptr<VmmControl> open(std::vector<std::pair<std::string, std::string>> given) {
    steps = std::move(given);
    return open_monitor(qemu.connect(), wait_for_ever).value();
  }

  std::string respond(const QmpCommand& command) {
    const auto& [migration, machine] = steps[std::min(queries, steps.size() - 1)];
    if (command.name == "cont") state_at_cont = machine;
    if (!command.name.starts_with("query-")) return command.answer("{}");
    ++queries;
    if (command.name == "query-status") return command.answer_status(machine);
    return migration.empty() ? command.answer("{}") : command.answer_status(migration);
  }

  std::vector<std::pair<std::string, std::string>> steps;
  size_t queries = 0;
  std::string state_at_cont;
  Fd file = open_at(AT_FDCWD, "/dev/null", O_RDWR).value();
  FakeQemu qemu{[this](const QmpCommand& command) { return respond(command); }};
};

TEST_F(QmpMigration, ASavedMachineRunsOnlyOnceQemuHasFinished) {
  auto control = open({{"active", "paused"},
                       {"completed", "finish-migrate"},
                       {"completed", "finish-migrate"},
                       {"completed", "finish-migrate"},
                       {"completed", "postmigrate"}});
  ASSERT_TRUE(control->save_devices(file));
  ASSERT_TRUE(control->run());
  control.reset();
  EXPECT_EQ(state_at_cont, "postmigrate");
}

TEST_F(QmpMigration, AnotherClientsSaveEndsBeforeTheMachineRuns) {
  auto control = open({{"setup", "paused"}, {"active", "paused"}, {"completed", "postmigrate"}});
  ASSERT_TRUE(control->run());
  control.reset();
  EXPECT_EQ(state_at_cont, "postmigrate");
}

TEST_F(QmpMigration, ALoadHasNoStatusAtFirst) {
  auto control = open({{"", "inmigrate"}, {"", "inmigrate"}, {"completed", "paused"}});
  ASSERT_TRUE(control->load_devices(file));
  ASSERT_TRUE(control->run());
  control.reset();
  EXPECT_EQ(state_at_cont, "paused");
}

TEST_F(QmpMigration, OneThatIsCancelledHasFailed) {
  const auto control = open({{"cancelling", "paused"}, {"cancelled", "paused"}});
  EXPECT_THAT(control->save_devices(file).error().message, testing::HasSubstr("cancelled"));
}

}  // namespace
}  // namespace dsec::backends
