#include "cli/connection.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <set>

#include "base/text.h"
#include "cli/starting.h"

namespace dsec::cli {

Result<Client> connect() {
  DSEC_ASSIGN(Endpoint endpoint, await_endpoint());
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
  if (matches.empty())
    return not_found(concat("no sandbox's id begins with ", quote(id), "; `dsec ps` lists them"));
  return invalid_request(concat("the ids of ", matches.size(), " sandboxes begin with ", quote(id),
                                "; give more of it, as in ", matches[0].id, " or ", matches[1].id));
}

Result<std::string> find_image(Client& client, const std::string& name) {
  constexpr size_t fewest_digits = 6;
  constexpr std::string_view algorithm = "sha256:";
  const std::string digits = name.substr(name.starts_with(algorithm) ? algorithm.size() : 0);
  if (digits.size() < fewest_digits || digits.size() >= 64 ||
      digits.find_first_not_of("0123456789abcdef") != std::string::npos ||
      block_on(client.images().inspect(me, name)))
    return name;
  DSEC_ASSIGN(const auto images, block_on(client.images().list(me)));
  std::set<std::string> digests;
  for (const ImageInfo& image : images) {
    if (image.digest.starts_with(concat(algorithm, digits))) digests.insert(image.digest);
  }
  if (digests.size() <= 1) return digests.empty() ? name : *digests.begin();
  return invalid_request(concat("the digests of ", digests.size(), " images begin with ",
                                quote(name), "; give more of it, or a name"));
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
