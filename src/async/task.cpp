#include "async/task.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "base/log.h"
#include "base/text.h"

namespace dsec {

void detach(const Executor& executor, Task<> task) {
  boost::asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::exception& exception) {
      log_error(concat("a task ended with an exception: ", exception.what()));
    }
  });
}

void run_to_end(Task<> task) {
  boost::asio::io_context loop(1);
  boost::asio::co_spawn(loop.get_executor(), std::move(task),
                        [&](const std::exception_ptr& thrown) {
                          loop.stop();
                          if (thrown) std::rethrow_exception(thrown);
                        });
  loop.run();
}

}  // namespace dsec
