#include "node/network.h"

namespace dsec::node {

Networks::Networks(backends::Backend&, Lifecycle&, Records&) {}
Result<> Networks::add_to(Plan&, const Caller&) { return {}; }
Result<> Networks::recover() { return {}; }
Task<Result<>> Networks::set(const Caller&, const std::string&, const NetworkRules&) {
  co_return platform_fault("UNWRITTEN");
}
Task<Result<>> Networks::set_endpoint(const Caller&, const std::string&, const std::string&,
                                      const EndpointRequest&) {
  co_return platform_fault("UNWRITTEN");
}

}  // namespace dsec::node
