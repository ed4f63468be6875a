#include "node/grading/grading.h"

#include "model/grading.h"

namespace dsec::node {

Task<Result<>> Grading::set_baseline(const Caller&, const std::string&) {
  co_return platform_fault("UNWRITTEN");
}
Task<Result<Changes>> Grading::changes(const Caller&, const std::string&, const ChangesRequest&) {
  co_return platform_fault("UNWRITTEN");
}
Task<Result<GradeResult>> Grading::grade(const Caller&, const std::string&, const GradeRequest&) {
  co_return platform_fault("UNWRITTEN");
}

}  // namespace dsec::node
