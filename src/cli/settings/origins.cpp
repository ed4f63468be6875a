#include "cli/settings/origins.h"

#include "base/text.h"

namespace dsec::cli::settings {

std::string Origins::place(int64_t line) const {
  return concat(file_ == "-" ? "standard input" : quote(file_), " line ", line);
}

Result<> Origins::blame(std::initializer_list<std::string> names, Result<> checked) const {
  if (checked) return checked;
  for (const std::string& name : names) {
    if (const auto found = lines_.find(name); found != lines_.end())
      return with_context(std::move(checked.error()), place(found->second));
  }
  return checked;
}

Result<> Origins::blame_by_name(const std::string& name, Result<> checked) const {
  if (checked || !lines_.contains(name)) return checked;
  return blame({name}, with_context(std::move(checked.error()), name));
}

}  // namespace dsec::cli::settings
