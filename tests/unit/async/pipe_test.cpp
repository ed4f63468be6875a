#include "async/pipe.h"

#include <gtest/gtest.h>

#include "async/event.h"
#include "async/for_each.h"
#include "async/loops.h"

namespace dsec {
namespace {

using Step = std::function<Task<>()>;

// The second starts once the first waits.
void run_together(const Step& first, const Step& second) {
  const std::function<Task<>(size_t)> step = [&](size_t index) -> Task<> {
    if (index == 0) co_return co_await first();
    co_await sleep_until(after_seconds(0.001));
    co_await second();
  };
  run_to_end(for_each_index(2, 2, step));
}

Task<Result<std::string>> read_to_end(Duplex& end) {
  std::string all;
  std::string piece(1000, '\0');
  for (;;) {
    DSEC_CO_ASSIGN(const size_t count, co_await end.read(piece));
    if (count == 0) co_return all;
    all.append(piece, 0, count);
  }
}

class MemoryPipe : public testing::Test {
 protected:
  MemoryPipe() { std::tie(near_, far_) = make_memory_pipe(); }

  std::unique_ptr<Duplex> near_;
  std::unique_ptr<Duplex> far_;
};

TEST_F(MemoryPipe, CarriesMoreThanItHoldsAndMakesTheWriterWait) {
  std::string sent;
  while (sent.size() < 3 * pipe_capacity) sent += std::to_string(sent.size());
  bool is_written = false;
  Result<std::string> received;
  run_together(
      [&]() -> Task<> {
        is_written = (co_await near_->write(sent)).has_value();
        best_effort(co_await near_->finish_writing());
      },
      [&]() -> Task<> {
        EXPECT_FALSE(is_written);
        received = co_await read_to_end(*far_);
      });
  EXPECT_TRUE(is_written);
  EXPECT_TRUE(received.value() == sent);
}

TEST_F(MemoryPipe, GoesOnReadingAfterItHasFinishedWriting) {
  ASSERT_TRUE(block_on(near_->finish_writing()));
  EXPECT_EQ(block_on(near_->write("late")).error().system_errno, EPIPE);
  ASSERT_TRUE(block_on(far_->write("reply")));
  far_.reset();
  EXPECT_EQ(block_on(read_to_end(*near_)).value(), "reply");
}

TEST_F(MemoryPipe, FailsAReadWhoseOwnEndGoes) {
  Result<std::string> received;
  run_together([&]() -> Task<> { received = co_await read_to_end(*near_); },
               [&]() -> Task<> { co_return near_.reset(); });
  EXPECT_EQ(received.error().system_errno, ECANCELED);
}

TEST_F(MemoryPipe, FailsAWaitingWriteWhenThePeerCloses) {
  const std::string too_much(pipe_capacity + 1, 'x');
  Result<> written;
  run_together([&]() -> Task<> { written = co_await near_->write(too_much); },
               [&]() -> Task<> { co_return far_->close(); });
  EXPECT_EQ(written.error().system_errno, EPIPE);
}

}  // namespace
}  // namespace dsec
