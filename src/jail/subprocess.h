#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

// Other programs, started without a fork and so safely from any thread.
namespace dsec::jail {

// A sealed memory file that can be executed but not read. A process started from one cannot be
// traced from within a user namespace.
Result<Fd> load_program(const char* name, std::string_view bytes);

// In a session of its own, with no environment unless one is given, and `descriptors` as 3, 4 and
// so on. Its output goes to `output`, or nowhere.
Result<pid_t> start_program(const std::string& path, const std::vector<std::string>& argv,
                            const std::vector<int>& descriptors, int output = -1,
                            char* const* environment = nullptr);

// A system tool's path, whatever PATH is.
Result<std::string> find_tool(std::string_view name, std::string_view package);

// Runs it to its end. A failure quotes its output.
Result<> run_tool(const std::vector<std::string>& argv, const std::vector<int>& descriptors);

}  // namespace dsec::jail
