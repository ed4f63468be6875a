#include "wire/mux.h"

#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"

namespace dsec::wire {
namespace {

std::pair<Fd, Fd> two_ends() { return make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK).value(); }

// Both ends of a link, turned by hand.
class MuxTest : public testing::Test {
 protected:
  MuxTest() {
    auto [near, far] = two_ends();
    raw_near = Fd(dup(near.get()));
    raw_far = Fd(dup(far.get()));
    node.greet(std::move(near), false);
    machine = Mux(std::move(far), [this](Service) -> Result<Fd> {
      auto [ours, theirs] = two_ends();
      accepted.push_back(std::move(theirs));
      return std::move(ours);
    });
  }

  void settle() {
    for (int round = 0; round < 40; ++round) {
      ASSERT_TRUE(node.turn(never_wait.get()));
      ASSERT_TRUE(machine.turn(never_wait.get()));
    }
  }

  Fd dial() {
    auto [ours, theirs] = two_ends();
    node.open(Service::guest, std::move(theirs));
    settle();
    return std::move(ours);
  }

  // What has arrived, and "<end>" if that is all.
  std::string heard(const Fd& socket) {
    std::string text;
    for (std::array<char, 64 * KiB> bytes{};;) {
      settle();
      const ssize_t count = read(socket.get(), bytes.data(), bytes.size());
      if (count <= 0) return count == 0 ? text + "<end>" : text;
      text.append(bytes.data(), count);
    }
  }

  Fd never_wait{eventfd(1, 0)};
  Fd raw_near, raw_far;
  Mux node, machine;
  std::vector<Fd> accepted;
};

TEST_F(MuxTest, EachDirectionEndsByItself) {
  Fd call = dial();
  ASSERT_TRUE(write_all(call.get(), "question"));
  shutdown(call.get(), SHUT_WR);
  EXPECT_EQ(heard(accepted.at(0)), "question<end>");
  ASSERT_TRUE(write_all(accepted[0].get(), "answer"));
  EXPECT_EQ(heard(call), "answer");
  accepted[0].reset();
  EXPECT_EQ(heard(call), "<end>");
}

TEST_F(MuxTest, AConnectionThatNobodyReadsHoldsUpNoOtherAndLosesNothing) {
  const Fd stuck = dial();
  const Fd other = dial();
  const std::string piece(32 * KiB, 'x');
  size_t sent = 0;
  for (ssize_t count = 0; count >= 0; count = write(stuck.get(), piece.data(), piece.size())) {
    sent += count;
    settle();
    ASSERT_LT(sent, 8 * Mux::window);
  }
  ASSERT_TRUE(write_all(other.get(), "still here"));
  EXPECT_EQ(heard(accepted.at(1)), "still here");
  EXPECT_EQ(heard(accepted[0]), std::string(sent, 'x'));
}

TEST_F(MuxTest, NothingMovesWhileItIsHushed) {
  const Fd call = dial();
  node.hush();
  EXPECT_FALSE(node.is_hushed());
  settle();
  EXPECT_TRUE(node.is_hushed());
  ASSERT_TRUE(write_all(accepted.at(0).get(), "later"));
  const Fd newcomer = dial();
  EXPECT_EQ(heard(call), "");
  EXPECT_EQ(accepted.size(), 1U);
  node.carry_on();
  EXPECT_EQ(heard(call), "later");
  EXPECT_EQ(accepted.size(), 2U);
}

TEST_F(MuxTest, ANewServerTakesOverWhereverTheLastWasCutOff) {
  const std::string frame("\2\1\0\0\0\4\0\0\0data\xA5", 14);
  for (size_t cut = 1; cut < frame.size(); ++cut) {
    node = Mux();
    node.greet(Fd(dup(raw_near.get())), true);
    const Fd call = dial();
    ASSERT_TRUE(write_all(raw_near.get(), frame.substr(0, cut)));
    ASSERT_TRUE(write_all(raw_far.get(), frame.substr(cut)));

    node = Mux();
    node.greet(Fd(dup(raw_near.get())), true);
    EXPECT_EQ(heard(accepted.back()), "<end>") << cut;
    const Fd next = dial();
    ASSERT_TRUE(write_all(accepted.back().get(), "hello"));
    EXPECT_EQ(heard(next), "hello") << cut;
  }
}

TEST_F(MuxTest, AMachineCannotOpenAConnection) {
  settle();
  ASSERT_TRUE(write_all(raw_far.get(), std::string("\1\1\0\0\0\1\0\0\0\1\xA5", 11)));
  EXPECT_TRUE(failed_with(node.turn(-1), EPROTO));
}

TEST_F(MuxTest, AMachineCannotSendPastItsWindow) {
  const Fd unread = dial();
  const std::string frame =
      std::string("\2\1\0\0\0\0\x10\0\0", 9) + std::string(4 * KiB, 'x') + "\xA5";
  Result<> turned;
  for (size_t sent = 0; turned && sent < 8 * Mux::window; sent += 4 * KiB) {
    ASSERT_TRUE(write_all(raw_far.get(), frame));
    turned = node.turn(never_wait.get());
  }
  EXPECT_TRUE(failed_with(turned, EPROTO));
}

}  // namespace
}  // namespace dsec::wire
