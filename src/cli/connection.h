#pragma once

#include <memory>
#include <optional>
#include <string>

#include "async/event.h"
#include "service/client.h"

namespace boost::asio {
class io_context;
}

namespace dsec::cli {

// The service interfaces take a caller; over HTTP the token stands for it.
inline const Caller me;

// The server that the environment or the state directory names.
Result<Client> connect();

// The full id of the sandbox that `id` names, or is the only one to begin with.
Result<std::string> find_sandbox(Client& client, const std::string& id);

// The digest that `name` is the start of, as `image ls` shows it, if it is no image's name.
// Otherwise `name`.
Result<std::string> find_image(Client& client, const std::string& name);

// Makes calls from plain code, one after another. A stream that a call gives belongs to this loop,
// and must be destroyed before it.
class CallLoop {
 public:
  CallLoop();
  ~CallLoop();

  template <class T>
  T wait(Task<T> call) {
    std::optional<T> value;
    auto keep = [&]() -> Task<> { value.emplace(co_await std::move(call)); };
    run(keep());
    return std::move(value).value();
  }

 private:
  void run(Task<> task);

  std::unique_ptr<boost::asio::io_context> loop_;
};

// Gives up on `call` when `stop` is set or the deadline comes, and then returns nothing.
std::optional<Result<>> wait_until(const Event& stop, Deadline deadline, Task<Result<>> call);

// For a call made on a signal, when a server that hangs must not hold the user up.
void try_briefly(Task<Result<>> call);

}  // namespace dsec::cli
