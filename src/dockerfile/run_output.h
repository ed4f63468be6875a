#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/build.h"
#include "model/command.h"

namespace dsec::dockerfile {

// The output of a RUN on its way to the client.
class RunOutput {
 public:
  // What can be sent now: a character that is cut in two waits for its end.
  std::string add(std::string_view bytes);
  std::string finish() { return std::exchange(unsent_, {}); }

  // A failure is the Dockerfile's fault, and ends with the last output.
  Result<> judge(const CommandResult& result, const BuildRequest& request) const;

 private:
  std::string unsent_;
  std::string tail_;
};

}  // namespace dsec::dockerfile
