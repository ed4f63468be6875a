#include "cli/connection.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "base/text.h"

namespace dsec::cli {

Result<Client> connect() {
  DSEC_ASSIGN(Endpoint endpoint, find_endpoint());
  return Client(std::move(endpoint));
}

Result<std::string> find_sandbox(Client& client, const std::string& id) {
  if (id.empty()) return invalid_request("the sandbox id is empty");
  const auto exact = block_on(client.sandboxes().info(me, id));
  if (exact) return exact->id;
  if (exact.error().code != ErrorCode::not_found) return Failure(exact.error());
  DSEC_ASSIGN(std::vector<SandboxInfo> matches, block_on(client.sandboxes().list(me, {})));
  std::erase_if(matches, [&](const SandboxInfo& sandbox) { return !sandbox.id.starts_with(id); });
  if (matches.size() == 1) return matches.front().id;
  if (matches.empty()) return not_found(concat("no sandbox's id begins with ", quote(id)));
  return invalid_request(
      concat("the ids of ", matches.size(), " sandboxes begin with ", quote(id)));
}

CallLoop::CallLoop() : loop_(std::make_unique<boost::asio::io_context>(1)) {}

CallLoop::~CallLoop() = default;

void CallLoop::run(Task<> task) {
  loop_->restart();
  boost::asio::co_spawn(*loop_, std::move(task), [this](const std::exception_ptr& thrown) {
    loop_->stop();
    if (thrown) std::rethrow_exception(thrown);
  });
  loop_->run();
}

std::optional<Result<>> wait_until(const Event& stop, Deadline deadline, Task<Result<>> call) {
  std::optional<Result<>> result;
  boost::asio::io_context loop(1);
  boost::asio::co_spawn(loop, stop.wait(deadline),
                        [&](const std::exception_ptr& /*thrown*/, bool /*set*/) { loop.stop(); });
  boost::asio::co_spawn(loop, std::move(call), [&](const std::exception_ptr& thrown, Result<> got) {
    result = thrown ? platform_fault("a call ended with an exception") : std::move(got);
    loop.stop();
  });
  loop.run();
  return result;
}

void try_briefly(Task<Result<>> call) { wait_until(Event(), after_seconds(10), std::move(call)); }

}  // namespace dsec::cli
