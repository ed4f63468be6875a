#include "http/together.h"

#include <boost/asio/experimental/awaitable_operators.hpp>

namespace dsec::http {

Task<> together(Task<> first, Task<> second) {
  using boost::asio::experimental::awaitable_operators::operator&&;
  Task<> both = std::move(first) && std::move(second);
  co_await std::move(both);
}

}  // namespace dsec::http
