#include <algorithm>
#include <set>

#include "base/lower_case.h"
#include "base/text.h"
#include "dockerfile/syntax/instruction.h"
#include "dockerfile/syntax/words.h"
#include "model/fields.h"

namespace dsec::dockerfile {
namespace {

Result<> check_mount(std::string_view options) {
  std::string type = "bind";
  std::string plain = lower_case(options);
  std::erase_if(plain, [](char letter) { return letter == '"' || letter == '\''; });
  for (const std::string_view option : split(plain, ',')) {
    if (option.starts_with("type=")) type = option.substr(5);
    if (option.starts_with("from="))
      return invalid_request("RUN --mount with from= is not supported");
  }
  if (type == "cache") return {};
  return invalid_request(concat("RUN --mount of the type ", quote(type), " is not supported"));
}

bool is_supported(Keyword keyword, const Flag& flag) {
  const std::string& name = flag.name;
  const bool is_for_files = name == "chown" || name == "chmod" || name == "link";
  switch (keyword) {
    case Keyword::from:
      return name == "platform";
    case Keyword::add:
      return is_for_files;
    case Keyword::copy:
      return is_for_files || name == "from";
    case Keyword::run:
      return name == "mount" || (name == "security" && flag.value == "sandbox") ||
             (name == "network" && (flag.value == "none" || flag.value == "default"));
    default:
      return keyword == Keyword::healthcheck;
  }
}

}  // namespace

Result<> check_local_source(std::string_view source) {
  if (!source.contains("://") && !source.starts_with("git@")) return {};
  return invalid_request(
      "a URL or a git repository is not supported as a source; put the files in the context");
}

Result<> check_supported(const Instruction& instruction, char escape) {
  const Keyword keyword = instruction.keyword;
  if (keyword == Keyword::onbuild) return invalid_request("ONBUILD is not supported");
  if (keyword == Keyword::add || keyword == Keyword::copy) {
    const auto paths = instruction.list.value_or(split_words(instruction.arguments, escape));
    for (const std::string& path : paths) {
      if (!path.contains('$')) DSEC_TRY(check_local_source(path));
    }
  }
  std::set<std::string_view> seen;
  for (const Flag& flag : instruction.flags) {
    if (!is_supported(keyword, flag)) {
      const std::string shown = concat("--", flag.name, flag.value.empty() ? "" : "=", flag.value);
      return invalid_request(concat(name_of(keyword), " ", quote(shown), " is not supported"));
    }
    if (flag.value.empty() && flag.name != "link") {
      return invalid_request(concat("the flag ", quote(flag.name), " needs '=' and a value"));
    }
    if (flag.name == "mount") {
      DSEC_TRY(check_mount(flag.value));
    } else if (!seen.insert(flag.name).second) {
      return invalid_request(concat("the flag ", quote(flag.name), " is given twice"));
    }
  }
  return {};
}

}  // namespace dsec::dockerfile
