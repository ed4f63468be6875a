#include "api/e2b/recipe.h"

#include <algorithm>

#include "api/e2b/uploads.h"
#include "base/text.h"

namespace dsec::api::e2b {
namespace {

// The SDKs take this account for granted. An image need not have useradd.
constexpr const char* add_account = R"(set -e
if ! grep -qs '^user:' /etc/passwd; then
  id=1000
  while grep -qs "^[^:]*:[^:]*:$id:" /etc/passwd /etc/group; do id=$((id + 1)); done
  echo "user:x:$id:$id::/home/user:/bin/bash" >>/etc/passwd
  echo "user:x:$id:" >>/etc/group
  [ ! -f /etc/shadow ] || echo 'user:*:::::::' >>/etc/shadow
  mkdir -p /home/user /etc/sudoers.d
  chown "$id:$id" /home/user
  echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
  chmod 440 /etc/sudoers.d/user
fi)";

// A Dockerfile has no way to write this in a value.
constexpr const char* newline_argument = "DSEC_NEWLINE";

Result<> check_word(std::string_view what, std::string_view text) {
  auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_.:/@+-").contains(static_cast<char>(letter));
  };
  if (!text.empty() && !text.starts_with('-') && std::ranges::all_of(text, is_plain)) return {};
  return invalid_request(concat(quote(text), " cannot be ", what));
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : text) {
    if (special.contains(letter)) out += '\\';
    out += letter;
  }
  return out;
}

class Translator {
 public:
  Result<Translated> translate(const Recipe& recipe, const std::string& base,
                               const std::optional<std::string>& user) {
    DSEC_TRY(check_word("an image's name", base));
    add("FROM " + base);
    user_ = user.value_or("user");
    if (!user) {
      add("USER root");
      add("RUN " + json::dump(std::vector<std::string>{"/bin/sh", "-c", add_account}));
      add("USER user");
      add("WORKDIR /home/user");
    }
    if (user_.empty()) user_ = "root";
    DSEC_TRY(check_word("a user", user_));
    for (const RecipeStep& step : recipe.steps) {
      ++step_;
      if (const Result<> added = add_step(step); !added)
        return with_context(added.error(), concat("step ", step_));
    }
    return std::move(out_);
  }

 private:
  void add(const std::string& line) {
    out_.dockerfile += line + "\n";
    out_.step_of_line.push_back(step_);
  }

  std::string in_quotes(std::string_view text, std::string_view special) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) lines.push_back(escaped(line, special));
    if (lines.size() > 1 && out_.build_args.emplace(newline_argument, "\n").second)
      add(concat("ARG ", newline_argument));
    return concat("\"", join(lines, concat("${", newline_argument, "}")), "\"");
  }

  Result<> add_step(const RecipeStep& step) {
    std::vector<std::string> args = step.args;
    if (args.empty()) return invalid_request(concat(quote(step.type), " needs an argument"));
    if (step.type == "ENV") return add_env(args);
    args.resize(4);
    if (step.type == "RUN") return add_run(args[0], args[1]);
    if (step.type == "COPY") return add_copy(args, step.files_hash);
    if (step.type == "WORKDIR") {
      add("WORKDIR " + in_quotes(args[0], "\\\"$"));
      return {};
    }
    if (step.type != "USER") return unsupported("a step of the type " + quote(step.type));
    DSEC_TRY(check_word("a user", args[0]));
    user_ = args[0];
    add("USER " + user_);
    return {};
  }

  // As on E2B, a value may use earlier variables.
  Result<> add_env(const std::vector<std::string>& args) {
    if (args.size() % 2 != 0) return invalid_request("ENV takes names and values in pairs");
    std::string line = "ENV";
    for (size_t index = 0; index < args.size(); index += 2) {
      DSEC_TRY(check_word("a variable's name", args[index]));
      line += concat(" ", args[index], "=", in_quotes(args[index + 1], "\\\""));
    }
    add(line);
    return {};
  }

  Result<> add_run(const std::string& command, const std::string& user) {
    if (!user.empty()) {
      DSEC_TRY(check_word("a user", user));
      add("USER " + user);
    }
    add("RUN " + json::dump(std::vector<std::string>{"/bin/bash", "-c", command}));
    if (!user.empty()) add("USER " + user_);
    return {};
  }

  Result<> add_copy(const std::vector<std::string>& args, const std::string& hash) {
    DSEC_ASSIGN(const std::string image, image_of_upload(hash));
    const std::string& owner = args[2].empty() ? user_ : args[2];
    DSEC_TRY(check_word("a user", owner));
    if (!args[3].empty()) DSEC_TRY(check_word("a mode", args[3]));
    std::string source = concat(uploaded_dir, args[0]);
    std::string destination = args[1];
    // The SDK has matched the pattern, and sent nothing else.
    if (const size_t wildcard = source.find_first_of("*?[{"); wildcard != source.npos) {
      source.resize(source.rfind('/', wildcard) + 1);
      destination += '/';
    }
    constexpr std::string_view special = "\\\"'$";
    const std::vector<std::string> paths = {escaped(source, special),
                                            escaped(destination, special)};
    add(concat("COPY --from=", image, " --chown=", owner,
               args[3].empty() ? "" : " --chmod=", args[3], " ", json::dump(paths)));
    return {};
  }

  Translated out_;
  size_t step_ = 0;
  std::string user_;
};

}  // namespace

Result<Translated> to_dockerfile(const Recipe& recipe, const std::string& base,
                                 const std::optional<std::string>& user) {
  return Translator().translate(recipe, base, user);
}

}  // namespace dsec::api::e2b
